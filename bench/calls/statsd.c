/* bench/calls/statsd.c: a datagram for each increment, to the port in $BENCH_STATSD_PORT. */
#include "bench/calls/case.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

static const char line[] = "bench:1|c";
static int connection;

LOOP(add, (void)send(connection, line, sizeof(line) - 1, 0))

const struct bench_case *statsd_cases(void)
{
	static const struct bench_case cases[] = { { "add.statsd", add, NULL, 0, WARM }, { NULL } };
	struct sockaddr_in address = { .sin_family = AF_INET };
	const char *port = getenv("BENCH_STATSD_PORT");

	if (!port)
		return NULL;
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	address.sin_port = htons((uint16_t)strtoul(port, NULL, 10));
	connection = socket(AF_INET, SOCK_DGRAM, 0);
	return connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0 ? NULL : cases;
}

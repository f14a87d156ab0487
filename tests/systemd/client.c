/* Adds 1,000 to a counter as it starts, at each SIGUSR1, and as SIGTERM ends it. */
#include <signal.h>
#include <statclient.h>
#include <stdio.h>

int main(void)
{
	statd_counter writes;
	sigset_t signals;
	int number = 0;

	(void)sigemptyset(&signals);
	(void)sigaddset(&signals, SIGUSR1);
	(void)sigaddset(&signals, SIGTERM);
	(void)sigprocmask(SIG_BLOCK, &signals, NULL);

	writes = statd_counter_new("writes", NULL, NULL, NULL);
	if (statd_prepare(writes) < 0) {
		(void)fprintf(stderr, "%s\n", statd_error());
		return 1;
	}
	statd_add(writes, 1000);
	while (number != SIGTERM && sigwait(&signals, &number) == 0)
		statd_add(writes, 1000);
	return 0;
}

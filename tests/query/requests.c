/*
 * Two threads serve very many fast requests, and one of them a single slow one. Prints what the
 * library measured of that: the request, and its two phases. With an argument, the fast ones have
 * tags too.
 */
#include <inttypes.h>
#include <pthread.h>
#include <statclient.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define FAST 500000 /* Before the slow one, and as many after it. */
#define SLOW_TAG 4242424242

static statd_phase request, parse, query;
static statd_state working, waiting;
static atomic_bool is_done;
static bool tags_all;

static void serve_fast(uint64_t tag)
{
	statd_timer whole = statd_begin(request);

	statd_end(statd_begin(parse));
	if (tags_all)
		statd_end_tagged(whole, tag);
	else
		statd_end(whole);
}

static void serve_slowly(void)
{
	statd_timer whole = statd_begin(request), part;
	uint64_t parsed = statd_end(statd_begin(parse)), queried;

	part = statd_begin(query);
	statd_enter(waiting);
	usleep(250000);
	statd_enter(working);
	queried = statd_end(part);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", statd_end_tagged(whole, SLOW_TAG), parsed,
	       queried);
}

static void *serve_others(void *unused)
{
	for (uint64_t n = 0; !is_done; n++)
		serve_fast(SLOW_TAG + 1 + n);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t other;

	tags_all = argc > 1 && argv[1][0];
	request = statd_phase_new("request", STATD_CONCURRENT, NULL, NULL);
	parse = statd_phase_new("parse", STATD_CONCURRENT, NULL, NULL);
	query = statd_phase_new("query", STATD_CONCURRENT, NULL, NULL);
	working = statd_state_new("working");
	waiting = statd_state_new("waiting");
	statd_enter(working);
	if (pthread_create(&other, NULL, serve_others, NULL) != 0)
		return 1;
	for (uint64_t n = 0; n < 2 * FAST; n++) {
		if (n == FAST)
			serve_slowly();
		serve_fast(n);
	}
	is_done = true;
	return pthread_join(other, NULL);
}

/* A program that treats the library as the scenario on its command line says. See test_hosts.py. */
#include "tests/client/host.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

statd_counter writes;
statd_sampler samples;

void write_times(long count)
{
	for (long i = 0; i < count; i++) {
		statd_add(writes, 1);
		statd_sample(samples, VALUE);
	}
}

void in_threads(int count, void *(*work)(void *), void *arg)
{
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	pthread_attr_t small;

	EXPECT(threads && pthread_attr_init(&small) == 0 &&
	       pthread_attr_setstacksize(&small, 256 << 10) == 0);
	for (int i = 0; i < count; i++)
		EXPECT(pthread_create(&threads[i], &small, work, arg) == 0);
	for (int i = 0; i < count; i++)
		EXPECT(pthread_join(threads[i], NULL) == 0);
	free(threads);
}

int main(int argc, char **argv)
{
	const struct scenario *lists[] = { thread_scenarios, process_scenarios };

	writes = statd_counter_new("writes", NULL, NULL, NULL);
	samples = statd_sampler_new("samples", NULL, NULL, NULL);
	if (!writes.id)
		printf("%s\n", statd_error());
	for (size_t i = 0; argc > 1 && i < 2; i++) {
		for (const struct scenario *scenario = lists[i]; scenario->name; scenario++) {
			if (strcmp(scenario->name, argv[1]) == 0) {
				scenario->run(argc > 2 ? argv[2] : "1000");
				return 0;
			}
		}
	}
	errx(2, "no such scenario");
}

/*
 * crowd HOW SERIES COUNT: a client that is large in one way. It prints a line when it is done, and
 * ends with stdin.
 *
 *     forks     declares the counters c.N, then forks COUNT children that each add 1 to one of them
 *     churn     makes the counters, adds COUNT to each, and releases it
 *     samples   writes COUNT wide values to each sampler, then a pause
 */
#include <statclient.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *name_of(long number)
{
	static char name[32];

	(void)snprintf(name, sizeof(name), "c.%ld", number);
	return name;
}

static void forks(long series, long count)
{
	statd_counter last = { 0 };

	for (long i = 0; i < series; i++)
		last = statd_counter_new(name_of(i), NULL, NULL, NULL);
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			statd_add(last, 1);
			_exit(EXIT_SUCCESS);
		}
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			exit(EXIT_FAILURE);
	}
}

static void churn(long series, long count)
{
	for (long i = 0; i < series; i++) {
		statd_counter counter = statd_counter_new(name_of(i), NULL, NULL, NULL);

		statd_add(counter, (uint64_t)count);
		statd_release(counter);
	}
}

static void samples(long series, long count)
{
	statd_phase pause = statd_phase_new("pause", STATD_PAUSE, NULL, NULL);

	for (long i = 0; i < series; i++) {
		statd_sampler sampler = statd_sampler_new(name_of(i), "ns", NULL, NULL);

		for (long k = 0; k < count; k++)
			statd_sample(sampler, (uint64_t)(1024 + k * 37 % 1024) << k % 20);
	}
	(void)statd_end(statd_begin(pause));
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	(strcmp(argv[1], "forks") == 0 ? forks
	 : strcmp(argv[1], "churn") == 0
		 ? churn
		 : samples)(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
	(void)puts("done");
	(void)fflush(stdout);
	while (getchar() != EOF)
		continue;
	return EXIT_SUCCESS;
}

/*
 * storm COUNT GAP_US: starts that many processes, one after another. Each adds 1 to storm.runs and
 * samples 7 in storm.sevens; every third is then killed. It stops early once stdin is readable, and
 * prints how many it started.
 */
#include <poll.h>
#include <signal.h>
#include <statclient.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void live_briefly(long number)
{
	statd_add(statd_counter_new("storm.runs", NULL, NULL, NULL), 1);
	statd_sample(statd_sampler_new("storm.sevens", NULL, NULL, NULL), 7);
	if (number % 3 == 0)
		(void)raise(SIGKILL);
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct pollfd stop = { .fd = STDIN_FILENO, .events = POLLIN };
	struct timespec gap = { 0 };
	long count, started = 0;

	if (argc != 3)
		return 2;
	count = strtol(argv[1], NULL, 10);
	gap.tv_nsec = strtol(argv[2], NULL, 10) * 1000;
	do {
		pid_t child = fork();

		if (child == 0)
			live_briefly(started);
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			return EXIT_FAILURE;
	} while (++started < count && ppoll(&stop, 1, &gap, NULL) == 0);
	printf("%ld\n", started);
	return EXIT_SUCCESS;
}

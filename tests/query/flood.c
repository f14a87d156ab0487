/*
 * Two processes of three threads each take tagged samples as fast as they can. Each thread prints
 * the value, tag, pid and tid of its largest. All the child's are smaller than the parent's.
 */
#include <inttypes.h>
#include <pthread.h>
#include <statclient.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define SAMPLES 1000000

static statd_sampler size;
static uint64_t least;

static void *flood(void *unused)
{
	uint64_t tid = (uint64_t)gettid(), random = tid, largest = 0, its_tag = 0;

	for (uint64_t tag = 0; tag < SAMPLES; tag++) {
		uint64_t value;

		random = random * UINT64_C(6364136223846793005) + 1;
		/* A rare outlier, and no value in two threads. */
		value = least + (random >> (tag % 100003 == 77 ? 44 : 54) << 8) + tid % 256;
		statd_sample_tagged(size, value, tag);
		if (value > largest) {
			largest = value;
			its_tag = tag;
		}
	}
	dprintf(STDOUT_FILENO, "%" PRIu64 " %" PRIu64 " %d %d\n", largest, its_tag, getpid(),
		gettid());
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	int status = 0;
	pid_t child;

	size = statd_sampler_new("size", NULL, NULL, NULL);
	child = fork();
	least = child == 0 ? 0 : 1 << 28;
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, flood, NULL) != 0)
			return 1;
	for (int i = 0; i < THREADS; i++)
		(void)pthread_join(threads[i], NULL);
	return child < 0 || (child > 0 && (waitpid(child, &status, 0) < 0 || status != 0));
}

/* A fibre that two threads run in turn. Each write must go to the thread that it runs on. */
#include "tests/client/host.h"

#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>

#define TURNS 1000

static ucontext_t fibre, *home;
static sem_t turns[2];
static char stack[256 << 10];

static void run_fibre(void)
{
	statd_counter counter = statd_counter_new("turns", NULL, NULL, NULL);

	for (uint64_t turn = 0;; turn++) {
		statd_add(counter, turn % 2 ? 1000 : 1);
		(void)swapcontext(&fibre, home);
	}
}

static void *carry(void *argument)
{
	long id = (long)argument;
	ucontext_t here;

	statd_thread_set("carrier", (int)id, NULL);
	for (int i = 0; i < TURNS; i++) {
		(void)sem_wait(&turns[id]);
		home = &here;
		(void)swapcontext(&here, &fibre);
		(void)sem_post(&turns[!id]);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[2];

	EXPECT(getcontext(&fibre) == 0);
	fibre.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&fibre, run_fibre, 0);
	for (long i = 0; i < 2; i++)
		EXPECT(sem_init(&turns[i], 0, !i) == 0);
	for (long i = 0; i < 2; i++)
		EXPECT(pthread_create(&threads[i], NULL, carry, (void *)i) == 0);
	for (long i = 0; i < 2; i++)
		EXPECT(pthread_join(threads[i], NULL) == 0);
	return 0;
}

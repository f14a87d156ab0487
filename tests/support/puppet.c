/*
 * A client that makes the library calls it reads from stdin, so that a test can be written in one
 * file. puppet.py drives it. Each line gets one line back, once the call has returned:
 *
 *     THREAD CALL ARG...   ->   ERRNO TEXT
 *
 * Words are split at each single space and percent-encoded; "%null" is NULL. THREAD is "main", or
 * any name, which starts a thread at its first use. CALL is one of calls.c, or:
 *
 *     repeat N CALL ARG...       N times
 *     spin GAP_NS CALL ARG...    over and over, until the thread's next line; answers after one
 *     halt                       tells how often the last spin called
 *     join                       ends the thread
 *     fork NAME                  the child takes its lines from that abstract socket
 */
#include "tests/support/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define STACK_SIZE (512 * 1024) /* Small, so that thousands of threads fit. */
#define NS_PER_SECOND 1000000000

struct order {
	char *line; /* The words point into it. */
	struct word words[WORDS_MAX];
	size_t count;
};

struct actor {
	LIST_ENTRY(actor) link;
	char *name;
	pthread_t thread;
	sem_t wake;
	atomic_bool called;
	uint64_t spins;
};

/* One order is out at a time, so these pass from thread to thread with the semaphores. */
static struct order current;
static struct reply reply;
static sem_t answered;
static LIST_HEAD(, actor) actors;

static _Noreturn void die(const char *what)
{
	perror(what);
	_exit(3);
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0)
		if (errno != EINTR)
			die("sem_wait");
}

static bool is(const struct order *order, const char *verb)
{
	return order->words[1].text && strcmp(order->words[1].text, verb) == 0;
}

/* The call whose name is word `at`. If it is not fit to run, NULL, and the reply says so. */
static const struct call *call_at(const struct order *order, size_t at)
{
	const struct call *call = at < order->count ? call_find(order->words[at].text) : NULL;

	if (call && order->count - at - 1 >= call->min_args)
		return call;
	reply_set(&reply, ENOSYS, "the puppet has no such call, or it lacks an argument");
	return NULL;
}

static void perform(const struct order *order)
{
	size_t at = is(order, "repeat") ? 3 : 1;
	const struct call *call = call_at(order, at);
	uint64_t times = at == 1 ? 1 : order->words[2].u;

	errno = 0;
	for (uint64_t i = 0; call && i < times; i++)
		call->run(order->words + at + 1, order->count - at - 1, &reply);
}

static void spin(struct actor *actor)
{
	struct order order = current;
	const struct call *call = call_at(&order, 3);
	struct timespec gap = { (time_t)(order.words[2].u / NS_PER_SECOND),
				(long)(order.words[2].u % NS_PER_SECOND) };
	struct reply unread;

	if (!call) {
		sem_post(&answered);
		return;
	}
	current.line = NULL; /* Ours now. */
	for (actor->spins = 0; !atomic_load_explicit(&actor->called, memory_order_relaxed);) {
		call->run(order.words + 4, order.count - 4, &unread);
		if (actor->spins++ == 0)
			sem_post(&answered);
		if (order.words[2].u)
			nanosleep(&gap, NULL);
	}
	free(order.line);
}

static void *act(void *arg)
{
	struct actor *actor = arg;
	char name[16];

	(void)snprintf(name, sizeof(name), "%s", actor->name);
	pthread_setname_np(pthread_self(), name);
	for (;;) {
		take(&actor->wake);
		actor->called = false;
		if (is(&current, "join"))
			return NULL;
		if (is(&current, "spin")) {
			spin(actor);
			continue;
		}
		if (is(&current, "halt"))
			reply_set(&reply, 0, "%" PRIu64, actor->spins);
		else
			perform(&current);
		sem_post(&answered);
	}
}

static struct actor *actor_named(const char *name)
{
	pthread_attr_t attr;
	struct actor *actor;

	LIST_FOREACH(actor, &actors, link)
		if (strcmp(actor->name, name) == 0)
			return actor;
	actor = calloc(1, sizeof(*actor));
	if (!actor)
		die("calloc");
	actor->name = strdup(name);
	sem_init(&actor->wake, 0, 0);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	if (!actor->name || pthread_create(&actor->thread, &attr, act, actor) != 0)
		die("cannot start a thread");
	pthread_attr_destroy(&attr);
	LIST_INSERT_HEAD(&actors, actor, link);
	return actor;
}

static void actor_free(struct actor *actor)
{
	free(actor->name);
	free(actor);
}

static void hand_over(struct actor *actor)
{
	bool joining = is(&current, "join");

	actor->called = true;
	sem_post(&actor->wake);
	if (joining) {
		pthread_join(actor->thread, NULL);
		LIST_REMOVE(actor, link);
		actor_free(actor);
	} else {
		take(&answered);
	}
}

/* Returns true in the child, which owes no reply. */
static bool fork_to(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name), fd;
	pid_t pid;

	(void)signal(SIGCHLD, SIG_IGN);
	pid = fork();
	if (pid != 0) {
		reply_set(&reply, pid < 0 ? errno : 0, "%d", pid);
		return false;
	}
	for (struct actor *actor = LIST_FIRST(&actors), *next; actor; actor = next) {
		next = LIST_NEXT(actor, link);
		actor_free(actor);
	}
	LIST_INIT(&actors);
	fd = socket(AF_UNIX, SOCK_STREAM, 0);
	if (fd < 0 ||
	    connect(fd, (struct sockaddr *)&address,
		    (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length) <
		    0 ||
	    dup2(fd, STDIN_FILENO) < 0 || dup2(fd, STDOUT_FILENO) < 0)
		die("cannot connect the child");
	close(fd);
	return true;
}

static struct word decode(char *text)
{
	char *out = text;

	if (strcmp(text, "%null") == 0)
		return (struct word){ 0 };
	for (const char *in = text; *in; in++) {
		if (in[0] == '%' && in[1] && in[2]) {
			*out++ = (char)strtol((char[]){ in[1], in[2], '\0' }, NULL, 16);
			in += 2;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return (struct word){ text, strtoull(text, NULL, 10), strtod(text, NULL) };
}

static bool read_order(struct order *order)
{
	size_t room = 0;
	char *rest;

	free(order->line);
	memset(order, 0, sizeof(*order));
	if (getline(&order->line, &room, stdin) < 0)
		return false;
	order->line[strcspn(order->line, "\n")] = '\0';
	for (rest = order->line; rest && order->count < WORDS_MAX;)
		order->words[order->count++] = decode(strsep(&rest, " "));
	return true;
}

static void write_reply(void)
{
	printf("%d ", reply.error);
	for (const unsigned char *c = (const unsigned char *)reply.text; *c; c++)
		printf(*c < ' ' || *c == '%' || *c > '~' ? "%%%02x" : "%c", *c);
	putchar('\n');
	(void)fflush(stdout);
}

int main(void)
{
	sem_init(&answered, 0, 0);
	while (read_order(&current)) {
		const char *thread = current.words[0].text;

		reply.error = 0;
		reply.text[0] = '\0';
		if (thread && strcmp(thread, "main") != 0)
			hand_over(actor_named(thread));
		else if (!is(&current, "fork") || !current.words[2].text)
			perform(&current);
		else if (fork_to(current.words[2].text))
			continue;
		write_reply();
	}
	return 0;
}

/* A program that knows nothing of statd, for the preload library to measure. argv[1] picks what it
 * does. Where it waits for a test, it prints "ready" and reads a line. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t held_to_write = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t main_thread;
static volatile int read_only =
	O_RDONLY; /* Not a constant, so a fortified build calls __openat_2(). */
static int queue;
static int silent[2], full[2]; /* Pipes that nobody writes, and nobody reads. */

static pthread_t start(void *(*run)(void *), const void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, (void *)arg) != 0)
		abort();
	return thread;
}

static void meet_test(void)
{
	puts("ready");
	(void)fflush(stdout);
	(void)getchar();
}

/* Opens a file in the current directory. Each descriptor has locks of its own. */
static int open_lock_file(void)
{
	return open("locked", O_RDWR | O_CREAT, 0600);
}

/* Blocks for ever in the call that it is named for. */
static void *block(void *arg)
{
	static char data[1 << 20];
	static pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	static sem_t semaphore;
	static int futex;
	const char *name = arg;
	struct flock whole_file = { .l_type = F_WRLCK };
	struct epoll_event event;
	long result = 0;

	pthread_setname_np(pthread_self(), name);
#define BLOCK_IN(call, ...)          \
	if (strcmp(name, call) == 0) \
	result = (long)(__VA_ARGS__)
	BLOCK_IN("mutex", pthread_mutex_lock(&held));
	BLOCK_IN("rwlock", pthread_rwlock_rdlock(&held_to_write));
	BLOCK_IN("cond", pthread_mutex_lock(&own) || pthread_cond_wait(&condition, &own));
	BLOCK_IN("sem", sem_init(&semaphore, 0, 0) || sem_wait(&semaphore));
	BLOCK_IN("futex", syscall(SYS_futex, &futex, FUTEX_WAIT_PRIVATE, 0, NULL));
	BLOCK_IN("join", pthread_join(main_thread, NULL));
	BLOCK_IN("poll", poll(NULL, 0, -1));
	BLOCK_IN("select", select(0, NULL, NULL, NULL, NULL));
	/* Unlike the others, it is not restarted after the machine was suspended. */
	BLOCK_IN("epoll", TEMP_FAILURE_RETRY(epoll_wait(epoll_create1(0), &event, 1, -1)));
	BLOCK_IN("sleep", sleep(100000));
	BLOCK_IN("nanosleep", nanosleep(&(struct timespec){ 100000, 0 }, NULL));
	BLOCK_IN("pause", pause());
	BLOCK_IN("read", read(silent[0], data, 1));
	BLOCK_IN("fgets", fgets(data, 2, fdopen(silent[0], "r")));
	BLOCK_IN("write", write(full[1], data, sizeof(data)));
	BLOCK_IN("fwrite", fwrite(data, sizeof(data), 1, fdopen(full[1], "w")));
	BLOCK_IN("flock", flock(open_lock_file(), LOCK_EX));
	BLOCK_IN("fcntl", fcntl(open_lock_file(), F_SETLKW, &whole_file));
	BLOCK_IN("ofd", fcntl(open_lock_file(), F_OFD_SETLKW, &whole_file));
	BLOCK_IN("lockf", lockf(open_lock_file(), F_LOCK, 0));
	BLOCK_IN("open", open("fifo", O_RDONLY));
	BLOCK_IN("openat", openat(AT_FDCWD, "fifo", read_only));
	BLOCK_IN("fopen", fopen("fifo", "r"));
	BLOCK_IN("msgrcv", msgrcv(queue, data, 1, 0, 0));
	BLOCK_IN("raw", syscall(SYS_read, silent[0], data, 1));
	return (void *)result;
}

static void block_threads(char **names)
{
	main_thread = pthread_self();
	pthread_mutex_lock(&held);
	pthread_rwlock_wrlock(&held_to_write);
	flock(open_lock_file(), LOCK_EX);
	fcntl(open_lock_file(), F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	mkfifo("fifo", 0600);
	queue = msgget(IPC_PRIVATE, 0600);
	while (*names)
		start(block, *names++);
	meet_test();
	msgctl(queue, IPC_RMID, NULL);
	_exit(0);
}

static void contend(char **args)
{
	pthread_t waiter;

	(void)args;
	pthread_mutex_lock(&held);
	waiter = start(block, "mutex");
	meet_test();
	pthread_mutex_unlock(&held);
	pthread_join(waiter, NULL);
}

/* Each round makes 6 blocks of 2,184 bytes in all, fails once, and takes a free lock. */
static void allocate(char **args)
{
	for (long i = strtol(args[0], NULL, 10); i > 0; i--) {
		static void *volatile blocks[6];
		static volatile size_t too_much = SIZE_MAX / 2;
		void *aligned = NULL;

		blocks[0] = malloc(100);
		blocks[0] = realloc(blocks[0], 1000);
		blocks[1] = calloc(10, 30);
		blocks[2] = aligned_alloc(64, 128);
		blocks[3] = memalign(64, 256);
		blocks[4] = posix_memalign(&aligned, 64, 400) == 0 ? aligned : NULL;
		blocks[5] = calloc(too_much, 4);
		for (size_t k = 0; k < COUNT(blocks); k++)
			free(blocks[k]);
		pthread_mutex_lock(&held);
		pthread_mutex_unlock(&held);
	}
}

static void *be_named(void *arg)
{
	pthread_barrier_t *named = arg;

	pthread_barrier_wait(named);
	pause();
	return NULL;
}

static void *name_self(void *name)
{
	prctl(PR_SET_NAME, name);
	pause();
	return NULL;
}

static void name_threads(char **args)
{
	static pthread_barrier_t named;

	(void)args;
	pthread_barrier_init(&named, NULL, 2);
	start(name_self, "pool-7");
	start(name_self, "pool-12");
	start(name_self, "sha256");
	pthread_setname_np(start(be_named, &named), "io_3");
	pthread_barrier_wait(&named);
	meet_test();
	_exit(0);
}

static sigjmp_buf target;

static void jump_out(int number)
{
	siglongjmp(target, number);
}

/* Computes for ever once SIGUSR1 has taken it out of a read. */
static void jump(char **args)
{
	static volatile unsigned long turns;
	char byte;

	(void)args;
	(void)signal(SIGUSR1, jump_out);
	if (sigsetjmp(target, 1) == 0)
		SHOW(read(silent[0], &byte, 1));
	for (;;)
		turns++;
}

static void *lock_and_die(void *mutex)
{
	pthread_mutex_lock(mutex);
	return NULL;
}

static void show_lock_results(void)
{
	const struct timespec past = { 0, 0 }, odd = { 0, -1 };
	pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
	pthread_mutex_t checked, robust;
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_settype(&attr, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&checked, &attr);
	SHOW(pthread_mutex_clocklock(&checked, CLOCK_THREAD_CPUTIME_ID, &past));
	SHOW(pthread_mutex_lock(&checked));
	SHOW(pthread_mutex_lock(&checked));
	SHOW(pthread_mutex_timedlock(&held, &past));
	SHOW(pthread_mutex_timedlock(&held, &past));
	SHOW(pthread_rwlock_timedwrlock(&rwlock, &odd));
	SHOW(pthread_rwlock_wrlock(&rwlock));
	SHOW(pthread_rwlock_rdlock(&rwlock));

	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attr);
	pthread_join(start(lock_and_die, &robust), NULL);
	SHOW(pthread_mutex_lock(&robust));
	SHOW(pthread_mutex_unlock(&robust));
	SHOW(pthread_mutex_lock(&robust));
	SHOW(pthread_mutex_lock(&robust));
}

/* With a cancellation pending, it gets as far as the first true cancellation point. */
static void *be_cancelled(void *arg)
{
	/* Static, because AddressSanitizer trips over a frame that a cancellation has left. */
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static void *volatile block;
	static char byte;
	volatile int *steps = arg;

	pthread_cancel(pthread_self());
	block = malloc(1);
	free(block);
	pthread_mutex_lock(&mutex);
	pthread_setname_np(pthread_self(), "cancelled");
	*steps = 1;
	*steps = 2 + (read(silent[0], &byte, 1) > 0);
	return NULL;
}

static void write_in_handler(int number)
{
	int saved_errno = errno;

	if (write(full[1], &number, 0) < 0)
		abort();
	errno = saved_errno;
}

static void show_file_results(void)
{
	struct stat st = { 0 };
	int fd;

	umask(0);
	fd = open("made", O_RDWR | O_CREAT | O_EXCL, 0641);
	SHOW(fstat(fd, &st) == 0 ? st.st_mode : 0);
	SHOW(openat(AT_FDCWD, "made", O_RDWR | O_CREAT | O_EXCL, 0600) + errno);
	SHOW(fcntl(fd, F_DUPFD, 100));
	SHOW(pwrite(fd, "x", 1, (off_t)1 << 33));
	SHOW(lseek(fd, 0, SEEK_END) >> 32);
	SHOW(unlink("made"));
}

static void *signal_condition(void *condition)
{
	pthread_mutex_lock(&held);
	pthread_cond_signal(condition);
	pthread_mutex_unlock(&held);
	return NULL;
}

/* The signal is lost if the wait goes to another version of the condition variable. */
static void hand_over(char **args)
{
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	struct timespec far = { .tv_sec = time(NULL) + 1000 };

	(void)args;
	pthread_mutex_lock(&held);
	start(signal_condition, &condition);
	SHOW(pthread_cond_wait(&condition, &held));
	start(signal_condition, &condition);
	SHOW(pthread_cond_timedwait(&condition, &held, &far));
}

/* Sets a filter that kills it for any system call but two, and makes calls that it has not made. */
static void confine(char **args)
{
	static struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(steps), steps };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (strcmp(args[0], "prctl") == 0
		    ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
		    : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
		abort();
	pthread_mutex_lock(&held);
	syscall(SYS_exit_group, write(1, "alive\n", 6) != 6);
}

/* All that this prints must be the same with the library as without. With an argument it cancels
 * no thread, for that needs a libgcc_s that suits the libc. */
static void show_results(char **args)
{
	const struct itimerspec often = { { 0, 100000 }, { 0, 100000 } };
	int steps = 0, status = 0;
	sigset_t blocked;
	timer_t timer;
	void *volatile block;
	void *result;
	char byte;

	SHOW(dlerror() != NULL);
	SHOW(dup(0)); /* The lowest free descriptor. */
	errno = EDOM;
	block = malloc(1);
	free(block);
	SHOW(poll(NULL, 0, 0) + errno);
	SHOW(read(-1, &byte, 1) + errno);
	SHOW(dlopen("/no/such/library.so", RTLD_NOW) == NULL && usleep(0) == 0 && dlerror());
	show_lock_results();
	show_file_results();
	if (!args[0]) {
		SHOW(pthread_join(start(be_cancelled, &steps), &result));
		SHOW(result == PTHREAD_CANCELED ? steps : -1);
	}

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = write_in_handler }, NULL);
	timer_create(CLOCK_MONOTONIC, NULL, &timer);
	timer_settime(timer, 0, &often, NULL);
	SHOW(read(silent[0], &byte, 1) + errno);
	for (int i = 0; i < 20000; i++)
		poll(NULL, 0, 0);
	timer_delete(timer);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	SHOW(sigisemptyset(&blocked));

	(void)fflush(stdout);
	if (fork() == 0)
		_exit(7);
	SHOW(wait(&status) > 0 ? status : -1);
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
	if (vfork() == 0)
		_exit(open("/dev/null", O_RDONLY));
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
	SHOW(wait(&status) > 0 ? status : -1);
}

/* Runs a program in each way that libc has, with the argument LD_PRELOAD. */
static void start_child(char **args)
{
	char *file = args[0], *argv[] = { file, "LD_PRELOAD", NULL };
	pid_t pid;

	for (int way = 0; way < 7; way++) {
		if (fork() == 0) {
			(void)(way == 0	  ? execv(file, argv)
			       : way == 1 ? execvp(file, argv)
			       : way == 2 ? execve(file, argv, environ)
			       : way == 3 ? execvpe(file, argv, environ)
			       : way == 4 ? execl(file, file, argv[1], NULL)
			       : way == 5 ? execlp(file, file, argv[1], NULL)
					  : execle(file, file, argv[1], NULL, environ));
			_exit(1);
		}
		wait(NULL);
	}
	if (posix_spawn(&pid, file, NULL, NULL, argv, environ) == 0)
		wait(NULL);
	if (posix_spawnp(&pid, file, NULL, NULL, argv, environ) == 0)
		wait(NULL);
}

static void load_plugins(char **paths)
{
	for (; *paths; paths++) {
		void *plugin = dlopen(*paths, RTLD_NOW | RTLD_LOCAL);
		long (*collect)(void) = plugin ? dlsym(plugin, "collect") : NULL;

		printf("%ld\n", collect ? collect() : -1);
	}
}

/* Its output is more than a pipe holds, and is written only after every destructor. */
static void linger(char **args)
{
	static char buffer[1 << 21];

	(void)args;
	(void)setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	(void)poll(NULL, 0, 1);
	printf("%*s", (int)sizeof(buffer) - 1, "");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(char **args);
	} acts[] = {
		{ "block", block_threads }, { "contend", contend },	{ "allocate", allocate },
		{ "name", name_threads },   { "jump", jump },		{ "results", show_results },
		{ "plugin", load_plugins }, { "hand-over", hand_over }, { "confine", confine },
		{ "child", start_child },   { "linger", linger },
	};

	if (pipe(silent) < 0 || pipe(full) < 0)
		return 1;
	for (size_t i = 0; argc > 1 && i < COUNT(acts); i++) {
		if (strcmp(argv[1], acts[i].name) == 0) {
			acts[i].run(argv + 2);
			return 0;
		}
	}
	return 2;
}

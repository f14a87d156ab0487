/* preload/thread_type.c: types a thread by its name, and follows renames. */
#include "preload/thread_type.h"

#include "preload/record.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ID_DIGITS_MAX 9
#define NAMING_GRACE_NS 10000000

static _Thread_local struct {
	bool started, typed;
	unsigned names; /* metrics.generation when it last read its name. */
	int number;
	uint64_t start;
	struct thread_name name;
} self;

static _Atomic int threads_seen;

struct thread_name identity_name(void)
{
	struct thread_name name = { "" };
	int saved_errno = errno;

	(void)prctl(PR_GET_NAME, name.text);
	errno = saved_errno;
	return name;
}

/* Cuts "worker-12" to "worker" and returns 12, so that the threads of a pool share a type. Digits
 * with no separator before them are part of the name, as in "python3". */
static int cut_number(char *name, int otherwise)
{
	size_t end = strlen(name), digits = end, stem;
	int number = 0;

	while (digits > 0 && name[digits - 1] >= '0' && name[digits - 1] <= '9')
		digits--;
	for (stem = digits; stem > 0 && strchr("-_ #:/", name[stem - 1]);)
		stem--;
	if (digits == end || end - digits > ID_DIGITS_MAX || stem == digits || stem == 0)
		return otherwise;
	for (size_t i = digits; i < end; i++)
		number = number * 10 + (name[i] - '0');
	name[stem] = '\0';
	return number;
}

static void set_type(const char *type, int id)
{
	int saved_errno = errno;

	statd_thread_set(type, id, NULL);
	self.typed = true;
	this_thread.generation = self.names;
	errno = saved_errno;
}

static void set_type_by_name(void)
{
	struct thread_name name = self.name;
	int id = cut_number(name.text, self.number);

	set_type(name.text[0] ? name.text : "unnamed", id);
}

static void start(unsigned names)
{
	self.started = true;
	self.names = names;
	self.number = atomic_fetch_add(&threads_seen, 1);
	self.name = identity_name();
	(void)statd_enter(metrics.running);
	self.start = statd_now();
	if (gettid() == getpid())
		set_type("main", 0);
}

static void take_name(struct thread_name name)
{
	if (strcmp(name.text, self.name.text) != 0) {
		self.name = name;
		set_type_by_name();
	}
}

void identity_update(unsigned names)
{
	if (!self.started) {
		start(names);
	} else if (names != self.names) {
		self.names = names;
		take_name(identity_name());
	}
	if (self.typed)
		this_thread.generation = names;
	else if (statd_now() > self.start + NAMING_GRACE_NS)
		set_type_by_name();
}

void identity_settle(void)
{
	if (!self.typed)
		set_type_by_name();
}

void identity_inherited(struct thread_name name)
{
	if (strcmp(name.text, self.name.text) != 0)
		identity_settle();
}

void identity_renamed(void)
{
	unsigned seen = atomic_load(&metrics.generation);

	/* In steps of 2 from 1, so that it never comes back to 0. */
	while (seen != 0 && !atomic_compare_exchange_weak(&metrics.generation, &seen, seen + 2))
		continue;
	if (record_begin())
		record_end();
}

void identity_forked(void)
{
	memset(&self, 0, sizeof(self));
	this_thread.generation = 0;
	threads_seen = 0;
	if (record_begin())
		record_end();
}

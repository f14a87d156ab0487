/* The library calls that the puppet can make, each by its name. */
#include "tests/support/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <statclient.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TIMERS_MAX 65536 /* Open at once. */

static statd_timer timers[TIMERS_MAX];
static _Atomic unsigned timers_begun;

void reply_set(struct reply *reply, int error, const char *format, ...)
{
	va_list args;

	reply->error = error;
	va_start(args, format);
	(void)vsnprintf(reply->text, sizeof(reply->text), format, args);
	va_end(args);
}

static void give_number(struct reply *reply, uint64_t number)
{
	reply_set(reply, 0, "%" PRIu64, number);
}

static void give_status(struct reply *reply, int status)
{
	if (status < 0)
		reply_set(reply, errno ? errno : -1, "%s", statd_error());
}

/* A zero handle with no error is what a disabled library gives. */
static void give_handle(struct reply *reply, uint64_t id)
{
	if (id == 0 && errno != 0)
		give_status(reply, -1);
	else
		give_number(reply, id);
}

static const char *const *labels_of(const struct word *args, size_t count, const char **list)
{
	for (size_t i = 0; i < count; i++)
		list[i] = args[i].text;
	list[count] = NULL;
	return count ? list : NULL;
}

static void emit(const struct word *args, size_t count, struct reply *reply)
{
	statd_event event = { args[0].u };
	struct statd_arg fields[WORDS_MAX];
	struct statd_text texts[WORDS_MAX];
	const char *types = args[1].text;

	if (strlen(types) != count - 2) {
		reply_set(reply, EINVAL, "expected a value for each of \"%s\"", types);
		return;
	}
	for (size_t i = 0; types[i]; i++) {
		const struct word *word = &args[2 + i];

		/* A text of type t is given with one byte more than it has. */
		texts[i] =
			(struct statd_text){ word->text, word->text ? strlen(word->text) - 1 : 0 };
		if (types[i] == 't')
			fields[i] = (struct statd_arg){ STATD_TYPE_TEXT, { .text = &texts[i] } };
		else if (types[i] == 's')
			fields[i] = (struct statd_arg){ STATD_TYPE_STR, { .s = word->text } };
		else if (types[i] == 'f')
			fields[i] = (struct statd_arg){ STATD_TYPE_FLOAT, { .f = word->f } };
		else
			fields[i] = (struct statd_arg){ types[i] == 'i' ? STATD_TYPE_INT
									: STATD_TYPE_UINT,
							{ .u = word->u } };
	}
	statd_emit(event, fields, count - 2);
}

static void read_counter(const struct word *args, struct reply *reply)
{
	struct statd_reading r;

	if (statd_read((statd_counter){ args[0].u }, &r, sizeof(r)) < 0)
		give_status(reply, -1);
	else
		reply_set(reply, 0,
			  "sum=%" PRIu64 " age_ns=%" PRIu64 " rate=%.17g avg=%.17g "
			  "avg_of_avg=%.17g sd=%.17g predicted=%.17g",
			  r.sum, r.age_ns, r.rate, r.avg, r.avg_of_avg, r.sd, r.predicted);
}

static unsigned keep_timer(statd_timer timer)
{
	unsigned index = atomic_fetch_add(&timers_begun, 1) % TIMERS_MAX;

	timers[index] = timer;
	return index;
}

#define TEXT(i) args[i].text
#define SIGNED(i) ((int64_t)args[i].u)
#define HANDLE(kind) ((statd_##kind){ args[0].u })
#define TIMER timers[args[0].u % TIMERS_MAX]
#define LABELS labels_of(args + 3, count - 3, (const char * [WORDS_MAX + 1]){ NULL })
#define NEW(kind) give_handle(reply, statd_##kind##_new(TEXT(0), TEXT(1), TEXT(2), LABELS).id)

/* The name, the least number of arguments, and what it does. */
/* clang-format off */
#define CALLS(X)                                                                                   \
	X(init, 1, give_status(reply, statd_init(TEXT(0))))                                        \
	X(error, 0, reply_set(reply, 0, "%s", statd_error()))                                      \
	X(counter_new, 3, NEW(counter))                                                            \
	X(level_new, 3, NEW(level))                                                                \
	X(gauge_new, 3, NEW(gauge))                                                                \
	X(sampler_new, 3, NEW(sampler))                                                            \
	X(phase_new, 3, give_handle(reply, statd_phase_new(TEXT(0),                                \
		(enum statd_phase_kind)args[1].u, TEXT(2), LABELS).id))                            \
	X(state_new, 1, give_handle(reply, statd_state_new(TEXT(0)).id))                           \
	X(event_new, 2, give_handle(reply, statd_event_new(TEXT(0), TEXT(1)).id))                  \
	X(ratio_new, 4, give_status(reply, statd_ratio_new(TEXT(0), TEXT(1), TEXT(2), TEXT(3))))   \
	X(gauge_merge, 2, give_status(reply,                                                       \
		statd_gauge_merge(HANDLE(gauge), (enum statd_merge)args[1].u)))                    \
	X(with, 3, give_handle(reply, statd_with(HANDLE(counter), TEXT(1), TEXT(2)).id))           \
	X(level_per_thread, 1, give_status(reply, statd_level_per_thread(HANDLE(level))))          \
	X(add, 2, statd_add(HANDLE(counter), args[1].u))                                           \
	X(level_add, 2, statd_level_add(HANDLE(level), SIGNED(1)))                                 \
	X(set, 2, statd_set(HANDLE(gauge), args[1].f))                                             \
	X(set_int, 2, statd_set_int(HANDLE(gauge), SIGNED(1)))                                     \
	X(sample, 2, statd_sample(HANDLE(sampler), args[1].u))                                     \
	X(sample_tagged, 3, statd_sample_tagged(HANDLE(sampler), args[1].u, args[2].u))            \
	X(now, 0, give_number(reply, statd_now()))                                                 \
	X(begin, 1, give_number(reply, keep_timer(statd_begin(HANDLE(phase)))))                    \
	X(end, 1, give_number(reply, statd_end(TIMER)))                                            \
	X(end_tagged, 2, give_number(reply, statd_end_tagged(TIMER, args[1].u)))                   \
	X(cancel, 1, statd_cancel(TIMER))                                                          \
	X(scope, 1, STATD_SCOPE(HANDLE(phase)))                                                    \
	X(phase_record, 3, statd_phase_record(HANDLE(phase), args[1].u, args[2].u))                \
	X(timers_disable, 0, statd_timers_disable())                                               \
	X(timers_enable, 0, statd_timers_enable())                                                 \
	X(thread_set, 3, statd_thread_set(TEXT(0), (int)SIGNED(1), TEXT(2)))                       \
	X(enter, 1, give_number(reply, statd_enter(HANDLE(state)).id))                             \
	X(event_enabled, 1, give_number(reply, statd_event_enabled(HANDLE(event)) != 0))           \
	X(emit, 2, emit(args, count, reply))                                                       \
	X(prepare, 1, give_status(reply, statd_prepare(HANDLE(counter))))                          \
	X(release, 1, give_status(reply, statd_release(HANDLE(counter))))                          \
	X(read, 1, read_counter(args, reply))                                                      \
	X(tid, 0, give_number(reply, (uint64_t)gettid()))
/* clang-format on */

#define DEFINE(name, min_args, action)                                                     \
	static void run_##name(const struct word *args, size_t count, struct reply *reply) \
	{                                                                                  \
		(void)args, (void)count, (void)reply;                                      \
		action;                                                                    \
	}
CALLS(DEFINE)

const struct call *call_find(const char *name)
{
#define ROW(name, min_args, action) { #name, min_args, run_##name },
	static const struct call calls[] = { CALLS(ROW) };

	for (size_t i = 0; name && i < sizeof(calls) / sizeof(calls[0]); i++)
		if (strcmp(calls[i].name, name) == 0)
			return &calls[i];
	return NULL;
}

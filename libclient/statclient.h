/*
 * statclient.h: measure a program's hottest paths, always. See libstatclient(3).
 * SPDX-License-Identifier: MIT
 *
 * Every function is thread-safe. Writes are safe in a signal handler, never call malloc and leave
 * errno alone. A zero or released handle does nothing, so a failed _new needs no check.
 * Names that end in an underscore are not for use.
 */
#ifndef STATCLIENT_H
#define STATCLIENT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Handles are valid in every thread, and after fork(). */
/* clang-format off */
typedef struct statd_counter { uint64_t id; } statd_counter;
typedef struct statd_level   { uint64_t id; } statd_level;
typedef struct statd_gauge   { uint64_t id; } statd_gauge;
typedef struct statd_sampler { uint64_t id; } statd_sampler;
typedef struct statd_phase   { uint64_t id; } statd_phase;
typedef struct statd_state   { uint64_t id; } statd_state;
typedef struct statd_event   { uint64_t id; } statd_event;
/* clang-format on */

/* A plain value: any thread may end it, once. */
typedef struct statd_timer {
	uint64_t phase;
	uint64_t start;
	uint64_t origin;
} statd_timer;

enum statd_phase_kind {
	STATD_CONCURRENT, /* Only timed. */
	STATD_PAUSE,	  /* The whole process stands. */
	STATD_STALL	  /* The thread that began it stands. */
};

/* How a gauge's values in several processes become one. */
enum statd_merge {
	STATD_SUM,
	STATD_MAX,
	STATD_MIN
};

/* A counter in this process, as the daemon last saw it. Rates are per second; NaN is unknown. */
struct statd_reading {
	uint64_t sum;
	uint64_t age_ns;
	double rate;
	double avg;
	double avg_of_avg;
	double sd;
	double predicted;
};

enum statd_type {
	STATD_TYPE_INT = 1,
	STATD_TYPE_UINT,
	STATD_TYPE_FLOAT,
	STATD_TYPE_STR,
	STATD_TYPE_POINTER, /* In value.s: text for a str field, and an address for an integer. */
	STATD_TYPE_TEXT	    /* In value.text, for a str field. */
};

/* Text that need not end in a NUL. If it has one, it ends there. */
struct statd_text {
	const char *data;
	size_t size;
};

/* One field of an event, for statd_emit(). */
struct statd_arg {
	uint64_t type; /* enum statd_type */
	union {
		int64_t i;
		uint64_t u;
		double f;
		const char *s;
		const struct statd_text *text;
	} value;
};

#ifdef STATD_DISABLE
#define STATD_API_ static inline __attribute__((unused))
#define STATD_OR_(...) __VA_ARGS__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#if defined(STATD_BUILDING_) || defined(__clang__) || !defined(__x86_64__)
#define STATD_API_ extern
#else
#define STATD_API_ extern __attribute__((noplt))
#endif
#define STATD_OR_(...) ;
#ifndef STATD_HIDDEN_
#pragma GCC visibility push(default)
#endif
#endif

/* Each STATD_OR_ holds what is left of the function under -DSTATD_DISABLE. */
/* clang-format off */
#define STATD_ZERO_(type) STATD_OR_({ type zero = { 0 }; return zero; })

/* Names the app, before the first write. Optional. Returns 0, or -1 as statd_error() explains. */
STATD_API_ int statd_init(const char *app) STATD_OR_({ return 0; })
/* Why this thread's last failed call failed, or "". That call also set errno. */
STATD_API_ const char *statd_error(void) STATD_OR_({ return ""; })

/* unit and help may be NULL; labels is NULL or STATD_LABELS("key", "value", ...). The same name
 * and labels give the same handle. On failure the handle is zero. */
STATD_API_ statd_counter statd_counter_new(const char *name, const char *unit, const char *help,
					   const char *const *labels) STATD_ZERO_(statd_counter)
STATD_API_ statd_level statd_level_new(const char *name, const char *unit, const char *help,
				       const char *const *labels) STATD_ZERO_(statd_level)
STATD_API_ statd_gauge statd_gauge_new(const char *name, const char *unit, const char *help,
				       const char *const *labels) STATD_ZERO_(statd_gauge)
STATD_API_ statd_sampler statd_sampler_new(const char *name, const char *unit, const char *help,
					   const char *const *labels) STATD_ZERO_(statd_sampler)
STATD_API_ statd_phase statd_phase_new(const char *name, enum statd_phase_kind kind,
				       const char *help, const char *const *labels)
	STATD_ZERO_(statd_phase)
STATD_API_ statd_state statd_state_new(const char *name) STATD_ZERO_(statd_state)
/* fields is like "type:str instance:int size:uint ratio:float". */
STATD_API_ statd_event statd_event_new(const char *name, const char *fields)
	STATD_ZERO_(statd_event)
/* Either side may be a sum, "a+b". These three return 0 or -1. */
STATD_API_ int statd_ratio_new(const char *name, const char *numerator, const char *denominator,
			       const char *help) STATD_OR_({ return 0; })
STATD_API_ int statd_gauge_merge(statd_gauge gauge, enum statd_merge merge) STATD_OR_({ return 0; })
/* For a hot level: its threads share no word, and it has no min or max. */
STATD_API_ int statd_level_per_thread(statd_level level) STATD_OR_({ return 0; })

/* An unsigned value of 2^63 or more is refused and counted. */
STATD_API_ void statd_add(statd_counter counter, uint64_t n) STATD_OR_({})
STATD_API_ void statd_level_add(statd_level level, int64_t n) STATD_OR_({})
STATD_API_ void statd_set(statd_gauge gauge, double value) STATD_OR_({})
STATD_API_ void statd_set_int(statd_gauge gauge, int64_t value) STATD_OR_({})
STATD_API_ void statd_sample(statd_sampler sampler, uint64_t value) STATD_OR_({})
/* A tag is the program's own id for a piece of work. The worst samples keep theirs. */
STATD_API_ void statd_sample_tagged(statd_sampler sampler, uint64_t value, uint64_t tag)
	STATD_OR_({})

/* In ns, on the scale of CLOCK_MONOTONIC. */
STATD_API_ uint64_t statd_now(void) STATD_OR_({ return 0; })
STATD_API_ statd_timer statd_begin(statd_phase phase)
	STATD_OR_({ statd_timer zero = { 0, 0, 0 }; return zero; })
/* Returns the ns taken, or 0 if the phase was off when it began. */
STATD_API_ uint64_t statd_end(statd_timer timer) STATD_OR_({ return 0; })
STATD_API_ uint64_t statd_end_tagged(statd_timer timer, uint64_t tag) STATD_OR_({ return 0; })
/* A timer that is neither ended nor cancelled counts as open for good. */
STATD_API_ void statd_cancel(statd_timer timer) STATD_OR_({})
/* For a phase timed elsewhere, by CLOCK_MONOTONIC, that ended at most 10 s ago. */
STATD_API_ void statd_phase_record(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
	STATD_OR_({})
/* For this thread. They nest. */
STATD_API_ void statd_timers_disable(void) STATD_OR_({})
STATD_API_ void statd_timers_enable(void) STATD_OR_({})

/* Describes this thread, as in ("scheduler", 3, "cluster0"). group may be NULL. */
STATD_API_ void statd_thread_set(const char *type, int id, const char *group) STATD_OR_({})
/* Returns the state left. The zero state is "other". */
STATD_API_ statd_state statd_enter(statd_state state) STATD_ZERO_(statd_state)

/* For a bridge: a program whose one writing thread records what another process does. These three
 * are not for a signal handler. The first takes the place of statd_init(); a pid of 0 is our own. */
STATD_API_ int statd_bridge_init(const char *app, int pid) STATD_OR_({ return 0; })
/* Later writes, and statd_thread_set(), are that thread's; with a tid of 0, as at first, nobody's. */
STATD_API_ int statd_bridge_thread(int tid, const char *name) STATD_OR_({ return 0; })
STATD_API_ void statd_bridge_thread_end(int tid) STATD_OR_({})
/* A bridged thread is in no state: it has only the time that this gives it. */
STATD_API_ void statd_state_add(statd_state state, uint64_t ns) STATD_OR_({})
/* For a pause inside another that is recorded too: it is sampled, and MMU counts only the outer. */
STATD_API_ void statd_phase_record_nested(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
	STATD_OR_({})
/* Pauses of this time may be missing or misplaced, so its MMU is inexact. */
STATD_API_ void statd_phase_lost(statd_phase phase, uint64_t start_ns, uint64_t end_ns)
	STATD_OR_({})

/* STATD_EMIT() for other languages. */
STATD_API_ int statd_event_enabled(statd_event event) STATD_OR_({ return 0; })
STATD_API_ void statd_emit(statd_event event, const struct statd_arg *args, size_t count)
	STATD_OR_({})

/* Macros let these two take and return a handle of any kind that has labels. The result has one
 * more label, or is zero. Once a value has been seen, that is a quick look-up. */
STATD_API_ uint64_t statd_with(uint64_t id, const char *key, const char *value)
	STATD_OR_({ return 0; })
STATD_API_ uint64_t statd_with_n(uint64_t id, const char *key, const char *value, size_t length)
	STATD_OR_({ return 0; })

/* Macros let these two take a handle of any kind. They return 0 or -1. */
/* This thread's later writes to the handle take no system call and no page fault. */
STATD_API_ int statd_prepare(uint64_t id) STATD_OR_({ return 0; })
/* Undoes one _new. The last frees the series' room; its writes are kept. */
STATD_API_ int statd_release(uint64_t id) STATD_OR_({ return 0; })

/* Fills the first `size` bytes of *out. Never blocks. Returns 0, or -1 with errno EAGAIN until a
 * daemon has published the counter. */
STATD_API_ int statd_read(statd_counter counter, struct statd_reading *out, size_t size)
	STATD_OR_({ return -1; })

struct statd_cell_; /* A semicolon, after which clang-format knows where it is. */
/* clang-format on */

#ifdef STATD_DISABLE
#pragma GCC diagnostic pop
#define statd_event_is_on_(event) ((void)(event), 0)
#define statd_begin_scope_(phase) statd_begin(phase)
#else

/*
 * The inline path. It is compiled into programs, so all that it touches is frozen for as long as
 * the library is libstatclient.so.1. docs/layout.md explains it.
 *
 * statd_table_v2 is this thread's table. For each series it has the distance from the table to the
 * thread's cell, or 0, which leads to a key of 0. A cell may be written while its key is that of
 * the handle and of a form of write. A key of all ones means that the series is off.
 */
#define STATD_SERIES_ 0x20000
#define STATD_KEY_(id, form) ((id) + 1 + UINT64_C(0x300300) * STATD_AS_(uint64_t, form))
#define STATD_KEY_OFF_ UINT64_MAX

/* A write that finds a key above its own does nothing, so the order matters. */
enum statd_form_ {
	STATD_FORM_COUNTER_,
	STATD_FORM_LEVEL_VALUE_,
	STATD_FORM_LEVEL_SHARED_,
	STATD_FORM_LEVEL_,
	STATD_FORM_INT_,
	STATD_FORM_REAL_,
	STATD_FORM_SAMPLER_, /* To its histogram. The next is to the log. */
	STATD_FORM_PHASE_ = STATD_FORM_SAMPLER_ + 2,
	STATD_FORM_STATE_ = STATD_FORM_PHASE_ + 2,
	STATD_FORM_EVENT_
};

typedef uint64_t statd_word_ __attribute__((aligned(8), may_alias));
struct statd_cell_ {
	statd_word_ key;
	statd_word_ series;
	statd_word_ words[6]; /* A sum; min, max and a bar; or twice a value, min and max. */
};

/* musl has no static TLS for a library that is loaded late, and its dynamic TLS never allocates. */
#if defined(__GLIBC__) || !defined(__PIC__) || defined(__PIE__)
#define STATD_STATIC_TLS_ 1
#define STATD_TLS_ __thread __attribute__((tls_model("initial-exec")))
#else
#define STATD_STATIC_TLS_ 0
#define STATD_TLS_ __thread
#endif
extern STATD_TLS_ intptr_t *statd_table_v2;

/* statd_begin() and statd_end() with the timer in registers. A start of 0 means off. */
struct statd_start_ {
	uint64_t start;
	uint64_t origin;
};
STATD_API_ struct statd_start_ statd_begin_v2(uint64_t phase, int is_scope);
STATD_API_ uint64_t statd_end_v2(uint64_t phase, uint64_t start, uint64_t origin);
STATD_API_ uint64_t statd_end_tagged_v2(uint64_t phase, uint64_t start, uint64_t origin,
					uint64_t tag);
/* For the preload, before a seccomp filter: from now on a write that needs a system call is
 * dropped. */
STATD_API_ void statd_stop_v2(void);

#ifndef STATD_HIDDEN_
#pragma GCC visibility pop
#endif

/* ThreadSanitizer and MemorySanitizer cannot see the library's half of the protocol. */
#ifdef __SANITIZE_THREAD__
#define STATD_NO_INLINE
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define STATD_NO_INLINE
#endif
#endif

#ifdef __cplusplus
#define STATD_CAST_(type, pointer) static_cast<type>(static_cast<void *>(pointer))
#define STATD_AS_(type, value) static_cast<type>(value)
#define STATD_NULL_ nullptr
#else
#define STATD_CAST_(type, pointer) ((type)(void *)(pointer))
#define STATD_AS_(type, value) ((type)(value))
#define STATD_NULL_ NULL
#endif
#define STATD_INLINE_ static inline __attribute__((always_inline, unused))
#ifdef __clang__
#define STATD_COLD_
#else
#define STATD_COLD_ __attribute__((cold))
#endif
#define STATD_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)
/* So unlikely that its code is not worth aligning. */
#if __GNUC__ >= 9
#define STATD_RARE_(condition) __builtin_expect_with_probability(!!(condition), 0, 0.9999)
#else
#define STATD_RARE_(condition) STATD_UNLIKELY_(condition)
#endif

#if defined(__x86_64__) && defined(__LP64__) && defined(__GCC_ASM_FLAG_OUTPUTS__) && \
	STATD_STATIC_TLS_ && !defined(STATD_NO_INLINE)
#define STATD_HAS_INLINE_ 1

/* An aligned load or store is atomic here, and the compiler may fold it into what uses it. */
#define STATD_LOAD_(word) (word)
#define STATD_STORE_(word, value) ((word) = (value))

/* In assembly, because a compiler would keep the thread pointer across a call that moves a fibre
 * to another thread. The variable's offset is the same in every thread. The clobber makes each
 * write look at memory afresh. */
STATD_INLINE_ intptr_t *statd_table_(void)
{
	intptr_t *table;
	uint64_t offset;

	__asm__("mov{q statd_table_v2@gottpoff(%%rip), %0| %0, QWORD PTR "
		"statd_table_v2@gottpoff[rip]}"
		: "=r"(offset));
	__asm__ __volatile__("mov{q %%fs:(%1), %0| %0, QWORD PTR fs:[%1]}"
			     : "=r"(table)
			     : "r"(offset)
			     : "memory");
	return table;
}

/* These two are one instruction each, and so atomic for this thread's signal handlers. No other
 * thread stores to the word. The first returns whether it is negative now. */
STATD_INLINE_ int statd_add_to_(statd_word_ *word, uint64_t n)
{
	int is_negative;

	__asm__ __volatile__("add{q %2, %0| %0, %2}" : "+m"(*word), "=@ccs"(is_negative) : "r"(n));
	return is_negative;
}

STATD_INLINE_ int statd_replace_(statd_word_ *word, uint64_t expected, uint64_t value)
{
	int was_so;

	__asm__ __volatile__("cmpxchg{q %3, %1| %1, %3}"
			     : "=@ccz"(was_so), "+m"(*word), "+a"(expected)
			     : "r"(value)
			     : "memory");
	return was_so;
}

#elif defined(STATD_BUILDING_)
/* Elsewhere a write is a call, and the library does the same with atomics. */
#define STATD_HAS_INLINE_ 1
#define STATD_LOAD_(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STATD_STORE_(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define statd_table_() STATD_LOAD_(statd_table_v2)
#define statd_add_to_(word, n) ((int64_t)__atomic_add_fetch(word, n, __ATOMIC_RELEASE) < 0)

STATD_INLINE_ int statd_replace_(statd_word_ *word, uint64_t expected, uint64_t value)
{
	return __atomic_compare_exchange_n(word, &expected, value, 0, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}
#endif

#ifdef STATD_HAS_INLINE_

STATD_INLINE_ intptr_t *statd_entry_(intptr_t *table, uint64_t id)
{
	return &table[id >> 3 & (STATD_SERIES_ - 1)];
}

STATD_INLINE_ struct statd_cell_ *statd_cell_in_(intptr_t *table, uint64_t id)
{
	return STATD_CAST_(struct statd_cell_ *,
			   STATD_CAST_(char *, table) + STATD_LOAD_(*statd_entry_(table, id)));
}

STATD_INLINE_ int statd_is_off_(uint64_t id)
{
	return STATD_LOAD_(statd_cell_in_(statd_table_(), id)->key) == STATD_KEY_OFF_;
}

/* The top of a sum's word counts its adds. When that runs out, the next one calls the library. */
#define STATD_ADD_BITS_ 36
STATD_INLINE_ void statd_commit_add_(struct statd_cell_ *cell, uint64_t n)
{
	if (STATD_RARE_(statd_add_to_(&cell->words[0], n + (UINT64_C(1) << 52))))
		STATD_STORE_(cell->key, 0);
}

/* Each statd_try_ returns 0, having written nothing, if the library is needed. */
STATD_INLINE_ int statd_try_add_(uint64_t id, uint64_t n, enum statd_form_ form)
{
	struct statd_cell_ *cell = statd_cell_in_(statd_table_(), id);
	uint64_t bias = form ? UINT64_C(1) << (STATD_ADD_BITS_ - 1) : 0;

	/* In assembly, so that a series that is off takes one jump, and not two. */
#if defined(__x86_64__) && defined(__LP64__) && (!defined(__clang__) || __clang_major__ >= 9)
	__asm__ goto("cmp{q %1, %0| %0, %1}\n\tja %l[is_off]\n\tjb %l[is_disarmed]"
		     :
		     : "m"(cell->key), "r"(STATD_KEY_(id, form))
		     : "cc"
		     : is_off, is_disarmed);
#else
	if (STATD_LOAD_(cell->key) == STATD_KEY_OFF_)
		goto is_off;
	if (STATD_LOAD_(cell->key) != STATD_KEY_(id, form))
		goto is_disarmed;
#endif
	if (STATD_UNLIKELY_((n + bias) >> STATD_ADD_BITS_))
		goto is_disarmed;
	statd_commit_add_(cell, n);
is_off:
	return 1;
is_disarmed:
	STATD_COLD_;
	return 0;
}

STATD_INLINE_ int statd_is_within_(const statd_word_ *range, int64_t value)
{
	return !STATD_UNLIKELY_(value < STATD_AS_(int64_t, STATD_LOAD_(range[0]))) &&
	       !STATD_UNLIKELY_(value > STATD_AS_(int64_t, STATD_LOAD_(range[1])));
}

STATD_INLINE_ int statd_try_set_(uint64_t id, int64_t value, enum statd_form_ form)
{
	struct statd_cell_ *cell = statd_cell_in_(statd_table_(), id);
	statd_word_ *number = &cell->words[form == STATD_FORM_INT_ ? 0 : 3];

	if (STATD_UNLIKELY_(STATD_LOAD_(cell->key) != STATD_KEY_(id, form)) ||
	    !statd_is_within_(number + 1, value))
		return 0;
	__atomic_store_n(number, STATD_AS_(uint64_t, value), __ATOMIC_RELAXED);
	return 1;
}

/* An integer that sorts as the double does. */
STATD_INLINE_ int64_t statd_ordered_(double value)
{
	int64_t bits;

	__builtin_memcpy(&bits, &value, sizeof(bits));
	return bits ^ (bits >> 63 & INT64_MAX);
}

STATD_INLINE_ uint64_t statd_top_bit_(uint64_t value)
{
#if defined(__x86_64__) && !defined(__LZCNT__)
	/* bsr is slow on AMD. These bytes are lzcnt where the CPU has it and bsr elsewhere, and
	 * their result for 1, which is 63 or 0, turns the one into the other. */
	uint64_t flip = 1;

	__asm__("lzcnt %0, %0" : "+r"(flip) : : "cc");
	__asm__("lzcnt %0, %0" : "+r"(value) : : "cc");
	return value ^ flip;
#else
	return (63 ^ __builtin_clzll(value)) & 63;
#endif
}

/*
 * The table's second half leads to a sampler's buckets: for each width, where they would begin if
 * the first were for 0; or NULL. A word that turns negative needs the library, before it wraps.
 */
STATD_INLINE_ int statd_try_bucket_(intptr_t *table, struct statd_cell_ *cell, uint64_t id,
				    uint64_t value)
{
	statd_word_ **widths =
		STATD_LOAD_(*STATD_CAST_(statd_word_ ***, statd_entry_(table, id) + STATD_SERIES_));
	uint64_t shift = statd_top_bit_(value | 64) - 6;
	statd_word_ *words = STATD_LOAD_(widths[shift]);

	if (!statd_is_within_(cell->words, STATD_AS_(int64_t, value)) || STATD_UNLIKELY_(!words))
		return 0;
	if (STATD_RARE_(statd_add_to_(&words[value >> shift], value + value + (UINT64_C(1) << 45))))
		STATD_STORE_(widths[shift], STATD_NULL_);
	return 1;
}

/* Just before the table is a hint of the log's first empty word. A block's last is never empty. */
STATD_INLINE_ int statd_try_log_(intptr_t *table, uint64_t id, uint64_t value)
{
	statd_word_ **hint = STATD_CAST_(statd_word_ **, table - 1), *word = STATD_LOAD_(*hint);

	if (STATD_UNLIKELY_(!statd_replace_(word, UINT64_MAX, id << 44 | value)))
		return 0;
	STATD_STORE_(*hint, word + 1);
	return 1;
}

/* From this bar on, a phase or a tagged sample may be among the worst, and needs the library. */
STATD_INLINE_ int statd_is_below_bar_(const struct statd_cell_ *cell, uint64_t value, int has_bar)
{
	return !has_bar || !STATD_UNLIKELY_(value >= STATD_LOAD_(cell->words[2]));
}

STATD_INLINE_ int statd_try_sample_(uint64_t id, uint64_t value, enum statd_form_ form, int has_bar)
{
	intptr_t *table = statd_table_();
	struct statd_cell_ *cell = statd_cell_in_(table, id);
	uint64_t key = STATD_LOAD_(cell->key);

	if (key == STATD_KEY_(id, form))
		return statd_is_below_bar_(cell, value, has_bar) &&
		       statd_try_bucket_(table, cell, id, value);
	if (key == STATD_KEY_OFF_)
		return 1;
	if (STATD_UNLIKELY_(key != STATD_KEY_(id, form + 1)) || STATD_UNLIKELY_(value >> 43))
		return 0;
	return statd_is_below_bar_(cell, value, has_bar) && statd_try_log_(table, id, value);
}

/* An event that is armed is on. */
STATD_INLINE_ int statd_event_is_on_(statd_event event)
{
	uint64_t key = STATD_LOAD_(statd_cell_in_(statd_table_(), event.id)->key);

	return STATD_UNLIKELY_(key != STATD_KEY_OFF_) && (key || statd_event_enabled(event));
}

STATD_INLINE_ void statd_add_(statd_counter counter, uint64_t n)
{
	if (STATD_UNLIKELY_(!statd_try_add_(counter.id, n, STATD_FORM_COUNTER_)))
		statd_add(counter, n);
}

STATD_INLINE_ void statd_level_add_(statd_level level, int64_t n)
{
	if (!statd_try_add_(level.id, STATD_AS_(uint64_t, n), STATD_FORM_LEVEL_))
		statd_level_add(level, n);
}

STATD_INLINE_ void statd_set_(statd_gauge gauge, double value)
{
	if (STATD_UNLIKELY_(!statd_try_set_(gauge.id, statd_ordered_(value), STATD_FORM_REAL_)))
		statd_set(gauge, value);
}

STATD_INLINE_ void statd_set_int_(statd_gauge gauge, int64_t value)
{
	if (STATD_UNLIKELY_(!statd_try_set_(gauge.id, value, STATD_FORM_INT_)))
		statd_set_int(gauge, value);
}

STATD_INLINE_ void statd_sample_(statd_sampler sampler, uint64_t value)
{
	if (STATD_UNLIKELY_(!statd_try_sample_(sampler.id, value, STATD_FORM_SAMPLER_, 0)))
		statd_sample(sampler, value);
}

STATD_INLINE_ void statd_sample_tagged_(statd_sampler sampler, uint64_t value, uint64_t tag)
{
	if (STATD_UNLIKELY_(!statd_try_sample_(sampler.id, value, STATD_FORM_SAMPLER_, 1)))
		statd_sample_tagged(sampler, value, tag);
}

#else
#define statd_is_off_(id) 0
#define statd_event_is_on_(event) statd_event_enabled(event)
#endif /* STATD_HAS_INLINE_ */

STATD_INLINE_ statd_timer statd_begin_(statd_phase phase, int is_scope)
{
	statd_timer timer = { 0, 0, 0 };

	if (!statd_is_off_(phase.id)) {
		struct statd_start_ begun = statd_begin_v2(phase.id, is_scope);

		timer.phase = begun.start ? phase.id : 0;
		timer.start = begun.start;
		timer.origin = begun.origin;
	}
	return timer;
}

STATD_INLINE_ uint64_t statd_end_(statd_timer timer)
{
	return timer.phase ? statd_end_v2(timer.phase, timer.start, timer.origin) : 0;
}

STATD_INLINE_ uint64_t statd_end_tagged_(statd_timer timer, uint64_t tag)
{
	return timer.phase ? statd_end_tagged_v2(timer.phase, timer.start, timer.origin, tag) : 0;
}

#ifndef STATD_BUILDING_
#ifdef STATD_HAS_INLINE_
#define statd_add(...) statd_add_(__VA_ARGS__)
#define statd_level_add(...) statd_level_add_(__VA_ARGS__)
#define statd_set(...) statd_set_(__VA_ARGS__)
#define statd_set_int(...) statd_set_int_(__VA_ARGS__)
#define statd_sample(...) statd_sample_(__VA_ARGS__)
#define statd_sample_tagged(...) statd_sample_tagged_(__VA_ARGS__)
#endif
#define statd_begin(...) statd_begin_(__VA_ARGS__, 0)
#define statd_begin_scope_(phase) statd_begin_(phase, 1)
#define statd_end(...) statd_end_(__VA_ARGS__)
#define statd_end_tagged(...) statd_end_tagged_(__VA_ARGS__)
#endif
#endif /* STATD_DISABLE */

#ifndef STATD_BUILDING_
#define statd_prepare(handle) statd_prepare((handle).id)
#define statd_release(handle) statd_release((handle).id)
#ifdef __cplusplus
#define statd_with(...) statd_with_(__VA_ARGS__)
#define statd_with_n(...) statd_with_n_(__VA_ARGS__)
#else
#define statd_with(handle, ...) ((__typeof__(handle)){ statd_with((handle).id, __VA_ARGS__) })
#define statd_with_n(handle, ...) ((__typeof__(handle)){ statd_with_n((handle).id, __VA_ARGS__) })
#endif
#endif

static inline __attribute__((unused)) void statd_scope_end_(const statd_timer *timer)
{
	(void)statd_end(*timer);
}

/* Times the phase from here to the end of the block. */
#define STATD_SCOPE(phase) STATD_SCOPE_AT_(phase, __COUNTER__)
#define STATD_SCOPE_AT_(phase, n) STATD_SCOPE_AS_(phase, n)
#define STATD_SCOPE_AS_(phase, n)                                                                 \
	__attribute__((cleanup(statd_scope_end_), unused)) const statd_timer statd_scope_##n##_ = \
		statd_begin_scope_(phase)

#define STATD_ARG_MAKER_(name, ctype, tag, member)                               \
	static inline __attribute__((unused)) struct statd_arg name(ctype value) \
	{                                                                        \
		struct statd_arg arg = { tag, { 0 } };                           \
		arg.value.member = value;                                        \
		return arg;                                                      \
	}

#ifdef __cplusplus
} /* extern "C" */

extern "C++" {
/* clang-format off */
STATD_ARG_MAKER_(statd_arg_, int, STATD_TYPE_INT, i)
STATD_ARG_MAKER_(statd_arg_, long, STATD_TYPE_INT, i)
STATD_ARG_MAKER_(statd_arg_, long long, STATD_TYPE_INT, i)
STATD_ARG_MAKER_(statd_arg_, unsigned, STATD_TYPE_UINT, u)
STATD_ARG_MAKER_(statd_arg_, unsigned long, STATD_TYPE_UINT, u)
STATD_ARG_MAKER_(statd_arg_, unsigned long long, STATD_TYPE_UINT, u)
STATD_ARG_MAKER_(statd_arg_, double, STATD_TYPE_FLOAT, f)
STATD_ARG_MAKER_(statd_arg_, const char *, STATD_TYPE_STR, s)
STATD_ARG_MAKER_(statd_arg_, char *, STATD_TYPE_POINTER, s)
STATD_ARG_MAKER_(statd_arg_, decltype(nullptr), STATD_TYPE_POINTER, s)
/* clang-format on */

template <typename Target> static inline struct statd_arg statd_arg_(Target *address)
{
	return statd_arg_(reinterpret_cast<uintptr_t>(address));
}

/* The fields are arguments, so that their temporaries live until the record is written. */
template <size_t N>
static inline void statd_emit_list_(statd_event event, const struct statd_arg (&args)[N])
{
	statd_emit(event, args, N - 1);
}

template <typename Handle>
static inline Handle statd_with_(Handle handle, const char *key, const char *value)
{
	return Handle{ (statd_with)(handle.id, key, value) };
}

template <typename Handle>
static inline Handle statd_with_n_(Handle handle, const char *key, const char *value, size_t length)
{
	return Handle{ (statd_with_n)(handle.id, key, value, length) };
}

template <size_t N> struct statd_labels_ {
	const char *list[N + 1];
	operator const char * const *() const
	{
		return list;
	}
};

template <typename... Args>
static inline statd_labels_<sizeof...(Args)> statd_make_labels_(Args... texts)
{
	return { { texts..., nullptr } };
}
}

/* In C++ the list lasts until the end of the statement. */
#define STATD_LABELS(...) statd_make_labels_(__VA_ARGS__)
#define STATD_ARG_(value) statd_arg_(value)
#define STATD_EMIT_LIST_(event, ...) statd_emit_list_(event, { __VA_ARGS__ })

#else

/* clang-format off */
STATD_ARG_MAKER_(statd_int_, int64_t, STATD_TYPE_INT, i)
STATD_ARG_MAKER_(statd_uint_, uint64_t, STATD_TYPE_UINT, u)
STATD_ARG_MAKER_(statd_float_, double, STATD_TYPE_FLOAT, f)
STATD_ARG_MAKER_(statd_literal_, const void *, STATD_TYPE_STR, s)
STATD_ARG_MAKER_(statd_pointer_, const void *, STATD_TYPE_POINTER, s)

static inline __attribute__((unused)) struct statd_arg statd_address_(const volatile void *value)
{
	return statd_uint_((uintptr_t)value);
}

#define STATD_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })
/* A literal is text, and a pointer to anything but characters is an address. Class 5 is pointers. */
#define STATD_TEXT_(value) (__builtin_constant_p(value) ? statd_literal_ : statd_pointer_)
#define STATD_ARG_(value)                                                                     \
	__extension__ _Generic((value),                                                       \
		unsigned: statd_uint_, unsigned long: statd_uint_,                            \
		unsigned long long: statd_uint_,                                              \
		float: statd_float_, double: statd_float_, long double: statd_float_,         \
		char *: STATD_TEXT_(value), const char *: STATD_TEXT_(value),                 \
		unsigned char *: statd_pointer_, const unsigned char *: statd_pointer_,       \
		void *: statd_pointer_, const void *: statd_pointer_,                         \
		default: __builtin_choose_expr(__builtin_classify_type(value) == 5,           \
					       statd_address_, statd_int_))(value)
#define STATD_EMIT_LIST_(event, ...)                                                          \
	statd_emit(event, (const struct statd_arg[]){ __VA_ARGS__ },                          \
		   sizeof((const struct statd_arg[]){ __VA_ARGS__ }) / sizeof(struct statd_arg) - 1)
/* clang-format on */

#endif

/* STATD_EMIT(event, field...), with up to 32 fields, which are not evaluated while it is off. */
#define STATD_EMIT(...)                                                                           \
	STATD_EMIT_(                                                                              \
		STATD_PICK_(__VA_ARGS__, STATD_MAP32_, STATD_MAP31_, STATD_MAP30_, STATD_MAP29_,  \
			    STATD_MAP28_, STATD_MAP27_, STATD_MAP26_, STATD_MAP25_, STATD_MAP24_, \
			    STATD_MAP23_, STATD_MAP22_, STATD_MAP21_, STATD_MAP20_, STATD_MAP19_, \
			    STATD_MAP18_, STATD_MAP17_, STATD_MAP16_, STATD_MAP15_, STATD_MAP14_, \
			    STATD_MAP13_, STATD_MAP12_, STATD_MAP11_, STATD_MAP10_, STATD_MAP9_,  \
			    STATD_MAP8_, STATD_MAP7_, STATD_MAP6_, STATD_MAP5_, STATD_MAP4_,      \
			    STATD_MAP3_, STATD_MAP2_, STATD_MAP1_, STATD_MAP0_, ~),               \
		__VA_ARGS__, ~)
#define STATD_EMIT_(map, event, ...)                                      \
	do {                                                              \
		const statd_event statd_event_ = (event);                 \
		if (statd_event_is_on_(statd_event_))                     \
			STATD_EMIT_LIST_(statd_event_, map(__VA_ARGS__)); \
	} while (0)
#define STATD_PICK_(a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, \
		    a17, a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, \
		    a32, map, ...)                                                             \
	map
/* clang-format off */
#define STATD_MAP0_(...) { 0, { 0 } }
/* clang-format on */
#define STATD_MAP1_(a, ...) STATD_ARG_(a), STATD_MAP0_(__VA_ARGS__)
#define STATD_MAP2_(a, ...) STATD_ARG_(a), STATD_MAP1_(__VA_ARGS__)
#define STATD_MAP3_(a, ...) STATD_ARG_(a), STATD_MAP2_(__VA_ARGS__)
#define STATD_MAP4_(a, ...) STATD_ARG_(a), STATD_MAP3_(__VA_ARGS__)
#define STATD_MAP5_(a, ...) STATD_ARG_(a), STATD_MAP4_(__VA_ARGS__)
#define STATD_MAP6_(a, ...) STATD_ARG_(a), STATD_MAP5_(__VA_ARGS__)
#define STATD_MAP7_(a, ...) STATD_ARG_(a), STATD_MAP6_(__VA_ARGS__)
#define STATD_MAP8_(a, ...) STATD_ARG_(a), STATD_MAP7_(__VA_ARGS__)
#define STATD_MAP9_(a, ...) STATD_ARG_(a), STATD_MAP8_(__VA_ARGS__)
#define STATD_MAP10_(a, ...) STATD_ARG_(a), STATD_MAP9_(__VA_ARGS__)
#define STATD_MAP11_(a, ...) STATD_ARG_(a), STATD_MAP10_(__VA_ARGS__)
#define STATD_MAP12_(a, ...) STATD_ARG_(a), STATD_MAP11_(__VA_ARGS__)
#define STATD_MAP13_(a, ...) STATD_ARG_(a), STATD_MAP12_(__VA_ARGS__)
#define STATD_MAP14_(a, ...) STATD_ARG_(a), STATD_MAP13_(__VA_ARGS__)
#define STATD_MAP15_(a, ...) STATD_ARG_(a), STATD_MAP14_(__VA_ARGS__)
#define STATD_MAP16_(a, ...) STATD_ARG_(a), STATD_MAP15_(__VA_ARGS__)
#define STATD_MAP17_(a, ...) STATD_ARG_(a), STATD_MAP16_(__VA_ARGS__)
#define STATD_MAP18_(a, ...) STATD_ARG_(a), STATD_MAP17_(__VA_ARGS__)
#define STATD_MAP19_(a, ...) STATD_ARG_(a), STATD_MAP18_(__VA_ARGS__)
#define STATD_MAP20_(a, ...) STATD_ARG_(a), STATD_MAP19_(__VA_ARGS__)
#define STATD_MAP21_(a, ...) STATD_ARG_(a), STATD_MAP20_(__VA_ARGS__)
#define STATD_MAP22_(a, ...) STATD_ARG_(a), STATD_MAP21_(__VA_ARGS__)
#define STATD_MAP23_(a, ...) STATD_ARG_(a), STATD_MAP22_(__VA_ARGS__)
#define STATD_MAP24_(a, ...) STATD_ARG_(a), STATD_MAP23_(__VA_ARGS__)
#define STATD_MAP25_(a, ...) STATD_ARG_(a), STATD_MAP24_(__VA_ARGS__)
#define STATD_MAP26_(a, ...) STATD_ARG_(a), STATD_MAP25_(__VA_ARGS__)
#define STATD_MAP27_(a, ...) STATD_ARG_(a), STATD_MAP26_(__VA_ARGS__)
#define STATD_MAP28_(a, ...) STATD_ARG_(a), STATD_MAP27_(__VA_ARGS__)
#define STATD_MAP29_(a, ...) STATD_ARG_(a), STATD_MAP28_(__VA_ARGS__)
#define STATD_MAP30_(a, ...) STATD_ARG_(a), STATD_MAP29_(__VA_ARGS__)
#define STATD_MAP31_(a, ...) STATD_ARG_(a), STATD_MAP30_(__VA_ARGS__)
#define STATD_MAP32_(a, ...) STATD_ARG_(a), STATD_MAP31_(__VA_ARGS__)

#endif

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
	STATD_TYPE_STR
};

/* One field of an event, for statd_emit(). */
struct statd_arg {
	uint64_t type; /* enum statd_type */
	union {
		int64_t i;
		uint64_t u;
		double f;
		const char *s;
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
/* Either side may be a sum, "a+b". These two return 0 or -1. */
STATD_API_ int statd_ratio_new(const char *name, const char *numerator, const char *denominator,
			       const char *help) STATD_OR_({ return 0; })
STATD_API_ int statd_gauge_merge(statd_gauge gauge, enum statd_merge merge) STATD_OR_({ return 0; })

/* An unsigned value of 2^63 or more is refused and counted. */
STATD_API_ void statd_add(statd_counter counter, uint64_t n) STATD_OR_({})
STATD_API_ void statd_level_add(statd_level level, int64_t n) STATD_OR_({})
STATD_API_ void statd_set(statd_gauge gauge, double value) STATD_OR_({})
STATD_API_ void statd_set_int(statd_gauge gauge, int64_t value) STATD_OR_({})
STATD_API_ void statd_sample(statd_sampler sampler, uint64_t value) STATD_OR_({})

/* In ns, on the scale of CLOCK_MONOTONIC. */
STATD_API_ uint64_t statd_now(void) STATD_OR_({ return 0; })
STATD_API_ statd_timer statd_begin(statd_phase phase)
	STATD_OR_({ statd_timer zero = { 0, 0, 0 }; return zero; })
/* Returns the ns taken, or 0 if the phase was off when it began. */
STATD_API_ uint64_t statd_end(statd_timer timer) STATD_OR_({ return 0; })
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

/* STATD_EMIT() for other languages. */
STATD_API_ int statd_event_enabled(statd_event event) STATD_OR_({ return 0; })
STATD_API_ void statd_emit(statd_event event, const struct statd_arg *args, size_t count)
	STATD_OR_({})

/* Macros let these two take a handle of any kind. They return 0 or -1. */
/* This thread's later writes to the handle take no system call and no page fault. */
STATD_API_ int statd_prepare(uint64_t id) STATD_OR_({ return 0; })
/* Undoes one _new. The last frees the series' room; its writes are kept. */
STATD_API_ int statd_release(uint64_t id) STATD_OR_({ return 0; })

/* Fills the first `size` bytes of *out. Never blocks. Returns 0, or -1 with errno EAGAIN until a
 * daemon has published the counter. */
STATD_API_ int statd_read(statd_counter counter, struct statd_reading *out, size_t size)
	STATD_OR_({ return -1; })

struct statd_view_; /* A semicolon, after which clang-format knows where it is. */
/* clang-format on */

#ifdef STATD_DISABLE
#pragma GCC diagnostic pop
#define statd_event_is_off_(id) ((void)(id), 1)
#define statd_gate_(id) 0
#else

/*
 * The inline path. It is compiled into programs, so all that it touches is frozen: a library with
 * another layout leaves statd_view_v1 empty, and every write then calls the function.
 * docs/architecture.md explains the protocol.
 *
 * The top 17 bits of a handle choose its gate. The low 16 are the place of its entry in a view or,
 * for an event, a shorter way to its gate.
 */

/* The start of a thread's slot in the segment. Private memory is mapped behind it, and has at
 * STATD_ENTRIES_AT_ a pointer to the cell or record of each series that may be written inline. */
struct statd_view_ {
	uint64_t busy;
};
#if defined(__x86_64__) || defined(__i386__)
#define STATD_ENTRIES_AT_ (4096 + 2048)
#else
#define STATD_ENTRIES_AT_ (65536 + 2048)
#endif

/* A cell or a record may be written while its key is the handle xor the salt. */
struct statd_sum_ {
	uint64_t key;
	uint64_t value; /* Signed, for a level. */
};

struct statd_record_ {
	uint64_t key;
	void *target;	  /* A struct statd_gauge_, or a struct statd_run_. */
	uint32_t first;	  /* The run's first bucket. */
	uint32_t buckets; /* How many follow its struct. */
};

struct statd_gauge_ {
	uint64_t type; /* 0, STATD_TYPE_INT or STATD_TYPE_FLOAT */
	int64_t integer;
	double real;
};

struct statd_run_ {
	uint64_t word; /* Twice the sum, plus the count. */
	uint64_t pending;
	uint64_t min;
	uint64_t max;
};

/* A byte for each series: bit 0 means off, bit 1 traced, and any but bit 0 that the function must
 * decide. The salt lies before them, and changes with the epoch and with any gate. */
extern const uint8_t *const statd_gates_v1;
#define STATD_SALT_BEFORE_GATES_ 128
extern __thread struct statd_view_ *statd_view_v1 __attribute__((tls_model("initial-exec")));

/* statd_begin() and statd_end() with the timer in registers. A start of 0 means off. */
struct statd_start_ {
	uint64_t start;
	uint64_t origin;
};
STATD_API_ struct statd_start_ statd_begin_v1(uint64_t phase);
STATD_API_ uint64_t statd_end_v1(uint64_t phase, uint64_t start, uint64_t origin);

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
#else
#define STATD_CAST_(type, pointer) ((type)(void *)(pointer))
#define STATD_AS_(type, value) ((type)(value))
#endif
#define STATD_INLINE_ static inline __attribute__((always_inline, unused))
#define STATD_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)
#define STATD_STORE_(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELAXED)
#define STATD_IN_ORDER_() __asm__ __volatile__("" ::: "memory")

#ifdef STATD_NO_INLINE
#define statd_gate_at_(index) ((void)(index), 0)
#else
#define statd_gate_at_(index) __atomic_load_n(&statd_gates_v1[index], __ATOMIC_RELAXED)
#endif
#if defined(__x86_64__) && defined(__LP64__) && defined(__GCC_ASM_FLAG_OUTPUTS__) && \
	!defined(STATD_NO_INLINE)
/* One instruction, where a compiler would load the byte first. */
STATD_INLINE_ int statd_is_off_at_(uint64_t index)
{
	int off;

	__asm__ __volatile__("test{b $1, (%1,%2)| BYTE PTR [%1+%2], 1}"
			     : "=@ccnz"(off)
			     : "r"(statd_gates_v1), "r"(index));
	return off;
}
#else
#define statd_is_off_at_(index) (statd_gate_at_(index) & 1)
#endif
#define statd_gate_(id) statd_gate_at_((id) >> 47)
#define statd_is_off_(id) statd_is_off_at_((id) >> 47)
#define statd_event_is_off_(id) statd_is_off_at_((id)&0xffff)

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

/* A value of 2^63 or more falls past the last bucket. */
STATD_INLINE_ uint32_t statd_bucket_(uint64_t value)
{
	uint64_t shift = statd_top_bit_(value | 64) - 6;

	return STATD_AS_(uint32_t, (shift << 6) + (value >> shift));
}

/* All but the bucket. Until that follows, the word's parity disagrees with the buckets, and the
 * reader finishes the sample from `pending`. */
STATD_INLINE_ void statd_begin_sample_(struct statd_run_ *run, uint64_t value, uint64_t word)
{
	run->pending = value;
	STATD_IN_ORDER_();
	run->word = word;
	STATD_IN_ORDER_();
	if (STATD_UNLIKELY_(value < run->min))
		run->min = value;
	if (STATD_UNLIKELY_(value > run->max))
		run->max = value;
	STATD_IN_ORDER_();
}

#if !defined(STATD_NO_INLINE) && defined(__LP64__) && \
	(defined(__x86_64__) || defined(__AARCH64EL__))
#define STATD_HAS_VIEW_ 1

/* In assembly, because a compiler would keep the thread pointer across a call that moves a fibre
 * to another thread. The variable's offset is the same in every thread. */
STATD_INLINE_ struct statd_view_ *statd_own_view_(void)
{
	struct statd_view_ *view;
	uint64_t offset;

#ifdef __x86_64__
	__asm__("mov{q statd_view_v1@gottpoff(%%rip), %0| %0, QWORD PTR "
		"statd_view_v1@gottpoff[rip]}"
		: "=r"(offset));
	__asm__ __volatile__("mov{q %%fs:(%1), %0| %0, QWORD PTR fs:[%1]}"
			     : "=r"(view)
			     : "r"(offset));
#else
	__asm__("adrp %0, :gottprel:statd_view_v1\n\tldr %0, [%0, #:gottprel_lo12:statd_view_v1]"
		: "=r"(offset));
	__asm__ __volatile__("mrs %0, tpidr_el0\n\tldr %0, [%0, %1]" : "=&r"(view) : "r"(offset));
#endif
	return view;
}

/* The mark is the stack pointer, by which a later write can tell that longjmp() left this one. */
STATD_INLINE_ void statd_hold_(struct statd_view_ *view)
{
#ifdef __x86_64__
	__asm__ __volatile__("mov{q %%rsp, %0| %0, rsp}" : "=m"(view->busy) : : "memory");
#else
	uint64_t stack;

	__asm__ __volatile__("mov %0, sp" : "=r"(stack));
	STATD_STORE_(&view->busy, stack);
	STATD_IN_ORDER_();
#endif
}

/* Release: the write is whole before the slot looks idle. Pairs with the daemon's acquire. */
STATD_INLINE_ int statd_let_go_(struct statd_view_ *view, int done)
{
	__atomic_store_n(&view->busy, 0, __ATOMIC_RELEASE);
	return done;
}

/* NULL if the series is off or traced, new in this epoch, or the process has forked. */
STATD_INLINE_ void *statd_entry_(struct statd_view_ *view, uint64_t id)
{
	void *entry;

#ifdef __x86_64__
	/* For an atomic load, a compiler would work out the address first. */
	__asm__ __volatile__("mov{q %c3(%1,%2), %0| %0, QWORD PTR [%1+%2+%c3]}"
			     : "=r"(entry)
			     : "r"(view), "r"(id & 0xffff), "i"(STATD_ENTRIES_AT_));
#else
	entry = __atomic_load_n(
		STATD_CAST_(void **, STATD_CAST_(char *, view) + STATD_ENTRIES_AT_ + (id & 0xffff)),
		__ATOMIC_RELAXED);
#endif
	return entry;
}

/* Holds the slot, unless that is held already or the key does not fit. */
STATD_INLINE_ int statd_open_(struct statd_view_ *view, uint64_t id, const uint64_t *key)
{
	const void *salt = statd_gates_v1 - STATD_SALT_BEFORE_GATES_;

	if (STATD_UNLIKELY_(view->busy))
		return 0;
	/* Marked before the salt is read; the daemon's membarrier() makes the CPU agree. */
	statd_hold_(view);
	if (STATD_UNLIKELY_(*key != (id ^ *STATD_AS_(const volatile uint32_t *, salt))))
		return statd_let_go_(view, 0);
	return 1;
}

/* Each statd_try_ returns 0, having written nothing, if the function is needed. */
STATD_INLINE_ int statd_try_add_(uint64_t id, uint64_t n, int is_level)
{
	struct statd_view_ *view = statd_own_view_();
	struct statd_sum_ *cell = STATD_AS_(struct statd_sum_ *, statd_entry_(view, id));
	int64_t sum;

	if (STATD_UNLIKELY_(!cell))
		return statd_is_off_(id);
	if (!statd_open_(view, id, &cell->key))
		return 0;
	if (is_level && STATD_UNLIKELY_(__builtin_add_overflow(STATD_AS_(int64_t, cell->value),
							       STATD_AS_(int64_t, n), &sum)))
		return statd_let_go_(view, 0);
	cell->value += n;
	/* A counter and n were under 2^63, so it has not wrapped; but the next add might. */
	if (!is_level && STATD_UNLIKELY_(STATD_AS_(int64_t, cell->value) < 0))
		cell->key = 0;
	return statd_let_go_(view, 1);
}

STATD_INLINE_ int statd_try_set_(uint64_t id, uint64_t type, int64_t integer, double real)
{
	struct statd_view_ *view = statd_own_view_();
	struct statd_record_ *record = STATD_AS_(struct statd_record_ *, statd_entry_(view, id));
	struct statd_gauge_ *gauge;

	if (STATD_UNLIKELY_(!record))
		return statd_is_off_(id);
	if (!statd_open_(view, id, &record->key))
		return 0;
	gauge = STATD_AS_(struct statd_gauge_ *, record->target);
	if (type == STATD_TYPE_INT)
		STATD_STORE_(&gauge->integer, integer);
	else
		__atomic_store(&gauge->real, &real, __ATOMIC_RELAXED);
	__atomic_store_n(&gauge->type, type, __ATOMIC_RELEASE);
	return statd_let_go_(view, 1);
}

STATD_INLINE_ int statd_try_sample_(uint64_t id, uint64_t value)
{
	struct statd_view_ *view = statd_own_view_();
	struct statd_record_ *record = STATD_AS_(struct statd_record_ *, statd_entry_(view, id));
	struct statd_run_ *run;
	uint64_t word;
	uint32_t bucket;

	if (STATD_UNLIKELY_(!record))
		return statd_is_off_(id);
	if (!statd_open_(view, id, &record->key))
		return 0;
	bucket = statd_bucket_(value) - record->first;
	run = STATD_AS_(struct statd_run_ *, record->target);
	if (STATD_UNLIKELY_(bucket >= record->buckets) ||
	    STATD_UNLIKELY_(__builtin_add_overflow(run->word, 2 * value + 1, &word)))
		return statd_let_go_(view, 0);
	statd_begin_sample_(run, value, word);
	STATD_CAST_(uint64_t *, run + 1)[bucket]++;
	return statd_let_go_(view, 1);
}

#else
#define STATD_HAS_VIEW_ 0
#define statd_try_add_(id, n, is_level) statd_is_off_(id)
#define statd_try_set_(id, type, integer, real) statd_is_off_(id)
#define statd_try_sample_(id, value) statd_is_off_(id)
#endif

STATD_INLINE_ void statd_add_(statd_counter counter, uint64_t n)
{
	if (STATD_UNLIKELY_(n >> 63) || STATD_UNLIKELY_(!statd_try_add_(counter.id, n, 0)))
		statd_add(counter, n);
}

STATD_INLINE_ void statd_level_add_(statd_level level, int64_t n)
{
	if (STATD_UNLIKELY_(!statd_try_add_(level.id, STATD_AS_(uint64_t, n), 1)))
		statd_level_add(level, n);
}

STATD_INLINE_ void statd_set_(statd_gauge gauge, double value)
{
	if (STATD_UNLIKELY_(!statd_try_set_(gauge.id, STATD_TYPE_FLOAT, 0, value)))
		statd_set(gauge, value);
}

STATD_INLINE_ void statd_set_int_(statd_gauge gauge, int64_t value)
{
	if (STATD_UNLIKELY_(!statd_try_set_(gauge.id, STATD_TYPE_INT, value, 0)))
		statd_set_int(gauge, value);
}

STATD_INLINE_ void statd_sample_(statd_sampler sampler, uint64_t value)
{
	if (STATD_UNLIKELY_(!statd_try_sample_(sampler.id, value)))
		statd_sample(sampler, value);
}

STATD_INLINE_ statd_timer statd_begin_(statd_phase phase)
{
	statd_timer timer = { 0, 0, 0 };

	if (!statd_is_off_(phase.id)) {
		struct statd_start_ begun = statd_begin_v1(phase.id);

		timer.phase = begun.start ? phase.id : 0;
		timer.start = begun.start;
		timer.origin = begun.origin;
	}
	return timer;
}

STATD_INLINE_ uint64_t statd_end_(statd_timer timer)
{
	return timer.phase ? statd_end_v1(timer.phase, timer.start, timer.origin) : 0;
}

#ifndef STATD_BUILDING_
#define statd_add(...) statd_add_(__VA_ARGS__)
#define statd_level_add(...) statd_level_add_(__VA_ARGS__)
#define statd_set(...) statd_set_(__VA_ARGS__)
#define statd_set_int(...) statd_set_int_(__VA_ARGS__)
#define statd_sample(...) statd_sample_(__VA_ARGS__)
#define statd_begin(...) statd_begin_(__VA_ARGS__)
#define statd_end(...) statd_end_(__VA_ARGS__)
#endif
#endif /* STATD_DISABLE */

#ifndef STATD_BUILDING_
#define statd_prepare(handle) statd_prepare((handle).id)
#define statd_release(handle) statd_release((handle).id)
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
		statd_begin(phase)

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
/* clang-format on */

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

#else

/* clang-format off */
STATD_ARG_MAKER_(statd_int_, int64_t, STATD_TYPE_INT, i)
STATD_ARG_MAKER_(statd_uint_, uint64_t, STATD_TYPE_UINT, u)
STATD_ARG_MAKER_(statd_float_, double, STATD_TYPE_FLOAT, f)
STATD_ARG_MAKER_(statd_str_, const char *, STATD_TYPE_STR, s)

#define STATD_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define STATD_ARG_(value)                                                                     \
	_Generic((value),                                                                     \
		unsigned: statd_uint_, unsigned long: statd_uint_,                            \
		unsigned long long: statd_uint_,                                              \
		float: statd_float_, double: statd_float_, long double: statd_float_,         \
		char *: statd_str_, const char *: statd_str_, void *: statd_str_,             \
		default: statd_int_)(value)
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
#define STATD_EMIT_(map, event, ...)                                                            \
	do {                                                                                    \
		const statd_event statd_event_ = (event);                                       \
		if (__builtin_expect(!statd_event_is_off_(statd_event_.id), 0) &&               \
		    (statd_gate_(statd_event_.id) == 2 || statd_event_enabled(statd_event_))) { \
			const struct statd_arg statd_args_[] = { map(__VA_ARGS__) };            \
			statd_emit(statd_event_, statd_args_,                                   \
				   sizeof(statd_args_) / sizeof(statd_args_[0]) - 1);           \
		}                                                                               \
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

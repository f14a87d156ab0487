/*
 * A Spin model of one counter in shm/layout.h: a thread with a store buffer, as on x86, its signal
 * handler, and a daemon that disarms, stops reading, switches the series off, and is killed once.
 *
 *     spin -a layout.pml && cc -DSAFETY pan.c && ./a.out
 *
 * It holds that every write is journalled exactly once, and that none which begins after the series
 * is off counts. Each of these, given to spin as -D, takes out one part, and the model then fails:
 *
 *     SPLIT_ADD    an add is a load and a store, and not one instruction
 *     NO_RECHECK   arming does not read the gate again
 *     NO_SWEEP     a chunk that is asleep is never read
 *     NO_RECEIPT   a new daemon does not finish the last one's stores
 */

/* The segment. */
bit key, awake, is_off;
byte written, taken;

/* The journal, with the last receipt. */
byte journalled, receipt;
bit receipt_is_open;

/* The thread's store buffer: the value that `written` has for it alone, or 0. */
byte buffered;
#define OWN_WRITTEN (buffered -> buffered : written)

byte made;	  /* Adds that have been committed. */
bit is_switched;  /* The daemon has answered that the series is off. */
bit in_handler;	  /* The thread stands still while its handler runs. */
byte n_done;

inline fence()
{
	written = OWN_WRITTEN;
	buffered = 0
}

inline add()
{
#ifdef SPLIT_ADD
	loaded = OWN_WRITTEN;
	d_step { buffered = loaded + 1; made++; assert(!is_late) }
#else
	d_step { buffered = OWN_WRITTEN + 1; made++; assert(!is_late) }
#endif
}

inline write()
{
	is_late = is_switched;
	if
	:: key -> add()
	:: else ->
		if
		:: !is_off ->
			add();
			d_step { fence(); key = 1 }
			awake = 1;
#ifndef NO_RECHECK
			if
			:: is_off -> key = 0
			:: else
			fi
#endif
		:: else
		fi
	fi
}

proctype thread() provided (!in_handler)
{
	bit is_late;
	byte loaded;

	write();
	write();
	write();
	n_done++
}

/* A write that it interrupts may be about to disarm, so its own may still count. */
proctype handler()
{
	bit is_late;
	byte loaded;

	in_handler = 1;
	if
	:: key -> add()
	:: else
	fi;
	in_handler = 0;
	n_done++
}

proctype cache()
{
end:	do
	:: d_step { buffered -> fence() }
	od
}

bit is_recent = 1, may_die = 1;
byte seen;

inline drain(reads_all)
{
	is_recent = is_recent || awake;
	if
	:: is_recent || reads_all ->
		seen = written;
		d_step { journalled = journalled + seen - taken; receipt = seen; receipt_is_open = 1 }
		if
		:: may_die -> may_die = 0; restart()
		:: taken = seen; receipt_is_open = 0
		fi
	:: else
	fi
}

/* A new daemon knows only the journal, and takes every chunk to be awake. */
inline restart()
{
#ifndef NO_RECEIPT
	if
	:: receipt_is_open -> taken = receipt; receipt_is_open = 0
	:: else
	fi;
#endif
	awake = 1;
	is_recent = 1
}

inline end_period()
{
	if
	:: is_recent ->
		d_step { is_recent = awake; awake = 0 }
		if
		:: may_die -> may_die = 0; restart()
		:: key = 0
		fi
	:: else
	fi
}

inline switch_off()
{
	is_off = 1;
	is_recent = is_recent || awake;
	if
	:: is_recent -> key = 0
	:: else
	fi;
	is_switched = 1
}

proctype daemon()
{
	do
	:: drain(0)
	:: end_period()
	:: !is_off -> switch_off()
	:: n_done == 2 && !buffered -> break
	od;
#ifdef NO_SWEEP
	drain(0);
#else
	drain(1);
#endif
	assert(journalled == made)
}

init
{
	atomic {
		run thread();
		run handler();
		run cache();
		run daemon()
	}
}

/*
 * The bank exchange of shm/layout.h, with the writer's stores passing through a buffer as on x86.
 *
 * It holds that no store lands in a bank that the daemon has taken, that each sample's two words
 * are taken together, and that in the end every write is counted once. With -DNO_BARRIER it must
 * fail. With -DFENCED the writer fences and the daemon has no barrier.
 */
#define WRITES 3
#define FLIPS 3
#define TAKING 8

#define BUSY 0
#define TAG(bank) (1 + bank)
#define SUM(bank) (3 + bank)
#define COUNT(bank) (5 + bank)

byte memory[7];
byte epoch = 1;
chan buffer = [8] of { byte, byte };
byte taken;
bool writer_done;

#define store(place, value) buffer ! place, value
#define fence() empty(buffer)

active proctype cpu()
{
	byte place, value;
end:
	do
	:: atomic {
		buffer ? place, value;
		assert(place < SUM(0) || (memory[TAG((place - 3) % 2)] % TAKING != 0 &&
					  memory[TAG((place - 3) % 2)] < TAKING));
		memory[place] = value;
		place = 0; value = 0
	}
	od
}

active proctype writer()
{
	byte writes, seen, open, bank, n, other;

	do
	:: writes == WRITES -> break
	:: else ->
		store(BUSY, 1);
#ifdef FENCED
		fence();
#endif
		if
		:: epoch == open /* The inline path. */
		:: else ->
			/* The library's: it lets go, holds again, fences and reads the epoch afresh. */
			store(BUSY, 0);
			store(BUSY, 1);
			fence();
			seen = epoch;
retry:
			other = memory[TAG(1 - bank)];
			if
			:: other == 0 ->
				bank = 1 - bank;
				n = 0;
				store(TAG(bank), seen)
			:: else ->
				atomic {
					if
					:: memory[TAG(bank)] == open -> memory[TAG(bank)] = seen
					:: else -> goto retry
					fi
				}
			fi;
			open = seen
		fi;
		n++;
		store(SUM(bank), n);
		store(COUNT(bank), n);
		store(BUSY, 0);
		writes++
	od;
	fence();
	writer_done = true
}

/* Leaves `clean` true if the bank is. */
inline drain(bank)
{
	tag = memory[TAG(bank)];
	clean = tag == 0;
	if
	:: tag != 0 && tag != epoch ->
		later = memory[TAG(1 - bank)] % TAKING > tag;
		if
		:: later || memory[BUSY] == 0 ->
			atomic {
				clean = memory[TAG(bank)] == tag;
				if
				:: clean -> memory[TAG(bank)] = tag + TAKING
				:: else
				fi
			}
			if
			:: clean ->
				tag = memory[SUM(bank)];
				assert(tag == memory[COUNT(bank)]);
				taken = taken + tag;
				atomic { memory[SUM(bank)] = 0; memory[COUNT(bank)] = 0; memory[TAG(bank)] = 0 }
			:: else
			fi
		:: else
		fi
	:: else
	fi
}

inline drain_slot()
{
	tag = memory[TAG(0)];
	first = memory[TAG(1)];
	first = (tag == 0 || (first != 0 && first < tag) -> 1 : 0);
	drain(first);
	if
	:: clean -> drain(1 - first)
	:: else
	fi
}

active proctype daemon()
{
	byte tag, first;
	bool clean, later;

	do
	:: epoch > FLIPS -> break
	:: else ->
		epoch++;
#if !defined(NO_BARRIER) && !defined(FENCED)
		fence(); /* membarrier(): at some moment, the writer's buffer is empty. */
#endif
		if
		:: drain_slot()
		:: true /* It was killed, and the next daemon flips again. */
		fi
	od;
	writer_done;
	epoch++;
	drain_slot();
	assert(taken == WRITES)
}

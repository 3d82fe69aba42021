/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The protocol of module/ring.c and module/queue.c: one writer, one reader.
 *
 * Reorderings covered: the writer's stores to different places reach memory in any
 * order between barriers, and the reader's loads between barriers happen in any
 * order. Not covered: torn words, and a load seeing a store before it is issued.
 * Each -DNO_* takes one step out, and the check must then fail.
 */
#define BLOCKS 2
#define SLOTS 2 /* records in a block */
#define RECORDS 7

/* Memory. Record n has the value n + 1, and block seq s holds records from (s - 1) * SLOTS. */
#define HEAD 0
#define QUEUED 1 /* the commit queue's tail */
#define SEQ(b) (2 + (b) * (2 + SLOTS))
#define COMMITTED(b) (SEQ(b) + 1)
#define RECORD(b, i) (SEQ(b) + 2 + (i))
#define PLACES (2 + BLOCKS * (2 + SLOTS))

byte memory[PLACES];
byte buffered[PLACES]; /* 1 + a value on its way to memory, or 0 */
byte in_flight;
bool finished;

inline store(place, value)
{
	atomic { buffered[place] == 0 -> buffered[place] = value + 1; in_flight++ }
}

inline barrier()
{
	in_flight == 0
}

active proctype drain()
{
	byte place;

end:	do
	:: atomic {
		in_flight > 0;
		select(place : 0 .. PLACES - 1);
		do
		:: buffered[place] == 0 -> place = (place + 1) % PLACES
		:: else -> break
		od;
		memory[place] = buffered[place] - 1;
		buffered[place] = 0;
		in_flight--;
		place = 0
	}
	od
}

active proctype writer()
{
	byte n, seq;

	for (n : 0 .. RECORDS - 1) {
		if
		:: n % SLOTS == 0 ->
			seq++;
			store(SEQ(seq % BLOCKS), seq);
#ifndef NO_CLAIM
			barrier();
#endif
			store(COMMITTED(seq % BLOCKS), 0);
#ifndef NO_HEAD_RELEASE
			barrier();
#endif
			store(HEAD, seq);
			store(QUEUED, seq) /* with no barrier, as in the module */
		:: else
		fi;
		store(RECORD(seq % BLOCKS, n % SLOTS), n + 1);
#ifndef NO_PUBLISH
		barrier();
#endif
		store(COMMITTED(seq % BLOCKS), n % SLOTS + 1)
	}
	barrier();
	finished = true
}

byte at_seq = 1, at_offset, decoded, lost;

inline copy_and_validate()
{
	/* Nothing in the block is ordered against anything else in it. */
	if
	:: copy[0] = memory[RECORD(at_seq % BLOCKS, 0)]; copy[1] = memory[RECORD(at_seq % BLOCKS, 1)]
	:: copy[1] = memory[RECORD(at_seq % BLOCKS, 1)]; copy[0] = memory[RECORD(at_seq % BLOCKS, 0)]
	fi;
#if defined(NO_VALIDATE)
	seen = at_seq
#elif !defined(NO_READ_BARRIER)
	seen = memory[SEQ(at_seq % BLOCKS)]
#endif
}

inline deliver()
{
	atomic {
		for (i : at_offset .. used - 1) {
			assert(copy[i] == (at_seq - 1) * SLOTS + i + 1);
			/* Records are skipped only in a lap, and none comes twice. */
			assert(copy[i] == decoded + lost + 1 || (lapped && copy[i] > decoded + lost));
			lost = copy[i] - 1 - decoded;
			decoded++;
			lapped = false
		}
	}
}

/* tsync_ring_read(), until it has nothing before @end. */
inline read_ring()
{
	do
	:: head = memory[HEAD];
		if
		:: head == 0 -> break
		:: head >= at_seq + BLOCKS -> at_seq = head - BLOCKS + 1; at_offset = 0; lapped = true
		:: else
		fi;
		if
		:: !lapped && at_seq >= end -> break
		:: else
		fi;
		used = memory[COMMITTED(at_seq % BLOCKS)];
#ifdef NO_READ_BARRIER
		seen = memory[SEQ(at_seq % BLOCKS)];
#endif
		copy_and_validate();
		if
		:: seen != at_seq || used < at_offset -> at_seq++; at_offset = 0; lapped = true
		:: else ->
			deliver();
			if
			:: at_seq == head -> at_offset = used; break
			:: else -> at_seq++; at_offset = 0
			fi
		fi;
		atomic { copy[0] = 0; copy[1] = 0; used = 0; seen = 0; i = 0 }
	od;
	atomic { copy[0] = 0; copy[1] = 0; used = 0; seen = 0; i = 0; head = 0; end = 0 }
}

active proctype reader()
{
	byte copy[SLOTS], head, end, used, seen, i, position;
	bool lapped;

	do
	:: position != memory[QUEUED] -> position++; end = memory[HEAD]; read_ring()
	:: !finished -> end = memory[HEAD] + 1; read_ring()
	:: finished -> end = memory[HEAD] + 1; read_ring(); break
	od;
	assert(decoded + lost == RECORDS)
}

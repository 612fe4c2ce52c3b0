// A team of three blocks that exchange, with an endless stream. A lease ends before any job. The
// first leases may be launched as a cluster, and all later ones use stamped words.
//
//   here                 stands for                                   in
//   Block                RoleLoop::serve, for a mirrored role         role_loop.hpp
//   send, await_parts    BlockExchange::send and receive              block_exchange.hpp
//   await_followers      JobExchange::await_followers                 job_exchange.hpp
//   steps                the stage's calls of Exchange::finish        stage/exchange.hpp
//   words                RoleLayout::exchange_words                   role_layout.hpp
//   copies, jobs         each block's two buffers, and its job        block_exchange.hpp
//   missing, phase       each block's two mbarriers                   cluster.hpp
//   Bus                  stores in flight, which land in any order
//
// A block is one thread, a part is one word, and exchanges count to 4 in place of 2^32. A part's
// data is its exchange's number, and the leader's part of a job has the job too. Every exchange
// writes the same words, so no stamp grows old, and `clear_old_stamps` is left out. With stamped
// words each block begins its next lease by itself, as a CPU's threads do. Admission and the stop
// are in cluster.pml.
//
// Checked: a part is fresh when it is received, and stays so while it may be read; the leader frees
// no slot that a follower reads; no store reaches a block that has exited, or has not initialised
// its barriers; no deadlock.

#include "planted.pml"

#define ONE_SET_OF_WORDS 1
#define COUNT_NOT_SAVED 2
#define ONE_BUFFER 3
#define PARITY_NOT_FLIPPED 4
#define RELEASE_BEFORE_FOLLOWERS 5
#define LEADER_SENDS_FIRST 6
#define AWAITS_AGAIN_AFTER_PASS 7
#define FOLLOWERS_NOT_TOLD 8
#define NO_OPENING_BARRIER 9
#define STOP_ENDS_WAIT 10

#define BLOCKS 3
#define NUMBERS 4

#define me _pid
#define is_leader (me == 0)
#define other(i) ((me + (i)) % BLOCKS)

// A job is the number of the stage's exchanges, or this.
#define LEAVE 3

// A part is never 0. In flight or in a stamped word it has more bits above it.
#define part_for(number, job) (16 | (job) << 2 | (number))
#define part_of(word) ((word) & 31)
#define job_of(part) ((part) >> 2 & 3)
#define is_from(part, number) ((part) != 0 && ((part) & 3) == (number))
#define above(word) ((word) >> 5)

#define word_at(block) ((planted(ONE_SET_OF_WORDS) -> 0 : count % 2) * BLOCKS + (block))
#define has_stamp(block) (words[word_at(block)] != 0 && above(words[word_at(block)]) == count)

// A block has two buffers, and two barriers. Only the leader's part of a job is ever read.
#define JOB 2
#define buffer_of(turn) (planted(ONE_BUFFER) -> 0 : (turn) % 2)
#define copy(block, buffer, i) copies[((block) * 2 + (buffer)) * 2 + (i) - 1]
#define barrier(block, which) ((block) * 2 + (which))
#define own_barrier barrier(me, turn % 2)
#define parity (planted(PARITY_NOT_FLIPPED) -> 0 : turn / 2)

// A store in flight to barrier `b`, from the block that is `i` places after that barrier's.
#define async(b, i) async_stores[(b) * 2 + (i) - 1]

mtype = { exited, started, ready }

bool in_cluster = true;
bool is_launched[BLOCKS] = true;
mtype state[BLOCKS] = exited;
byte at_cluster_barrier;

byte words[2 * BLOCKS];
byte word_stores[2 * BLOCKS];

byte copies[4 * BLOCKS];
byte jobs[BLOCKS];
byte async_stores[4 * BLOCKS];
byte missing[2 * BLOCKS];  // parts, modulo 256: they may land before they are expected
bool is_expecting[2 * BLOCKS];
bit phase[2 * BLOCKS];

byte slot_readers;  // no part of the protocol: a bit for each block that has not finished the job

hidden byte part_is_fresh;
hidden byte slot_is_unread;
hidden byte target_is_running;
hidden byte target_is_ready;

inline end_phase_if_complete(b) {
  if
  :: is_expecting[b] && missing[b] == 0 -> is_expecting[b] = false; phase[b] = !phase[b]
  :: else
  fi
}

inline land_async(b, i) {
  d_step { async(b, i) != 0 ->
    target_is_running = state[b / 2] != exited || is_launched[b / 2];
    assert(target_is_running);
    target_is_ready = state[b / 2] == ready;
    assert(target_is_ready);
    if
    :: above(async(b, i)) != JOB -> copy(b / 2, above(async(b, i)), i) = part_of(async(b, i))
    :: above(async(b, i)) == JOB && (b / 2 + i) % BLOCKS == 0 -> jobs[b / 2] = part_of(async(b, i))
    :: else
    fi;
    async(b, i) = 0;
    missing[b] = (missing[b] + 255) % 256;
    end_phase_if_complete(b)
  }
}

#define LAND(i) d_step { word_stores[i] != 0 -> words[i] = word_stores[i]; word_stores[i] = 0 }
#define LAND_ASYNC(b) land_async(b, 1) :: land_async(b, 2)

inline send(place, job) {
  if
  :: in_cluster ->
     async(barrier(other(1), turn % 2), 2) = (place) << 5 | part_for(number, job);
     async(barrier(other(2), turn % 2), 1) = (place) << 5 | part_for(number, job)
  :: else -> word_stores[word_at(me)] = count << 5 | part_for(number, job)
  fi
}

inline expect_parts() {
  if
  :: in_cluster ->
     missing[own_barrier] = (missing[own_barrier] + BLOCKS - 1) % 256;
     is_expecting[own_barrier] = true;
     end_phase_if_complete(own_barrier)
  :: else
  fi
}

inline load_word(place, i) {
  d_step { !in_cluster && has_stamp(other(i)) ->
    part_is_fresh = is_from(part_of(words[word_at(other(i))]), number);
    assert(part_is_fresh);
    if
    :: place == JOB && other(i) == 0 -> jobs[me] = part_of(words[word_at(0)])
    :: else
    fi
  }
}

#define holds_array(buffer, number) \
  (is_from(copy(me, buffer, 1), number) && is_from(copy(me, buffer, 2), number))

inline await_parts(place) {
  if
  :: d_step { in_cluster && phase[own_barrier] != parity ->
       part_is_fresh =
         (place == JOB -> is_leader || is_from(jobs[me], number) : holds_array(place, number));
       assert(part_is_fresh)
     }
  :: load_word(place, 1); load_word(place, 2)
  :: atomic { in_cluster && planted(STOP_ENDS_WAIT) -> state[me] = exited; goto end_abandoned }
  fi
}

inline advance() {
  number = (number + 1) % NUMBERS;
  count = (count + 1) % NUMBERS;
  turn = (in_cluster -> (turn + 1) % NUMBERS : 0)
}

// An array may be read until the block sends its next part. Other blocks' stores reach it only in a
// cluster. The zeroes keep a dead array from adding states.
inline finish_with_array() {
  if
  :: in_cluster && has_array ->
     part_is_fresh = holds_array(buffer_of(turn + 1), (number + NUMBERS - 1) % NUMBERS);
     assert(part_is_fresh);
     copy(me, buffer_of(turn + 1), 1) = 0;
     copy(me, buffer_of(turn + 1), 2) = 0
  :: else
  fi;
  has_array = false
}

inline finish_with_job() {
  finish_with_array();
  part_is_fresh = jobs[me] == job;
  assert(part_is_fresh);
  jobs[me] = 0;
  job = 0;
  slot_readers = slot_readers & ~(1 << me)
}

inline release_slot() {
  slot_is_unread = slot_readers == 0;
  assert(slot_is_unread)
}

inline await_followers() {
  d_step { expect_parts() }
  await_parts(JOB)
}

inline sync_cluster(passed) {
  at_cluster_barrier++;
  at_cluster_barrier >= passed
}

active [BLOCKS] proctype Block() {
  byte count;  // BlockExchange::count
  byte turn;
  byte job;
  byte steps;
  bool has_array;
  byte number;  // no part of the protocol: what `count` should be
lease:
  atomic {
    is_launched[me] || !in_cluster;
    is_launched[me] = false;
    state[me] = (in_cluster -> started : exited);
    // The first block to start decides, for the model, whether the host has given clusters up.
    if
    :: at_cluster_barrier == 0 && is_launched[other(1)] && is_launched[other(2)] ->
       in_cluster = false; state[me] = exited
    :: true
    fi
  }
  if
  :: atomic { in_cluster ->
       state[me] = ready;
       sync_cluster((planted(NO_OPENING_BARRIER) -> 0 : BLOCKS))
     }
  :: !in_cluster
  fi;
next_job:
  if
  :: is_leader ->
     if
     :: planted(RELEASE_BEFORE_FOLLOWERS) -> release_slot()
     :: planted(LEADER_SENDS_FIRST) -> goto choose
     :: else
     fi;
     await_followers();
     release_slot();
choose:
     atomic {
       if
       :: steps = 0
       :: steps = 1
       :: steps = 2
       :: steps = LEAVE
       // The leader passes a marker on alone, and its followers still wait for the same exchange.
       :: planted(AWAITS_AGAIN_AFTER_PASS) -> goto next_job
       :: !planted(AWAITS_AGAIN_AFTER_PASS) && !planted(LEADER_SENDS_FIRST) -> goto passed
       fi;
       if
       :: steps == LEAVE && planted(FOLLOWERS_NOT_TOLD) -> goto leave
       :: else
       fi;
       d_step {
         send(JOB, steps);
         jobs[me] = part_for(number, steps);
         slot_readers = (steps == LEAVE -> 0 : (1 << BLOCKS) - 1)
       }
     }
     if
     :: planted(LEADER_SENDS_FIRST) -> await_followers()
     :: else
     fi
  :: d_step { !is_leader -> send(JOB, 0); expect_parts() }
     await_parts(JOB)
  fi;
  atomic {
    d_step { job = jobs[me]; steps = job_of(job); advance() }
    if
    :: steps == LEAVE -> goto leave
    :: else
    fi
  }
  do
  :: d_step { steps > 0 -> finish_with_array(); send(buffer_of(turn), 0); expect_parts() }
     await_parts(buffer_of(turn));
     d_step { has_array = true; steps--; advance() }
  :: atomic { d_step { steps == 0 -> finish_with_job() } goto next_job }
  od;
passed:
  release_slot();
  goto choose;
leave:
  if
  :: atomic { in_cluster -> sync_cluster(2 * BLOCKS) }
  :: !in_cluster
  fi;
  // Shared memory ends with the block, and the next launch starts when the last block has exited.
  d_step {
    state[me] = exited;
    jobs[me] = 0; job = 0; steps = 0; turn = 0;
    phase[barrier(me, 0)] = 0; phase[barrier(me, 1)] = 0;
    count = (planted(COUNT_NOT_SAVED) -> 0 : count);
    if
    :: in_cluster && state[other(1)] == exited && state[other(2)] == exited ->
       at_cluster_barrier = 0;
       is_launched[0] = true; is_launched[1] = true; is_launched[2] = true
    :: else
    fi
  }
  goto lease;
end_abandoned:
  false
}

active proctype Bus() {
  do
  :: LAND(0) :: LAND(1) :: LAND(2) :: LAND(3) :: LAND(4) :: LAND(5)
  :: LAND_ASYNC(0) :: LAND_ASYNC(1) :: LAND_ASYNC(2)
  :: LAND_ASYNC(3) :: LAND_ASYNC(4) :: LAND_ASYNC(5)
  od
}

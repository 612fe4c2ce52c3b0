// One ring under weak ordering, with an endless stream. Either end is the host, one team or two
// replicas, since all of them run the same code.
//
//   here                  stands for                                  in
//   Writer                RingWriter::has_room, publish and advance   ring_writer.hpp
//   Reader                RingReader::poll and release                ring_reader.hpp
//   load_head_word        receive                                     stamped_words.hpp
//   Bus                   stores in flight, which land in any order   atomics.hpp
//   HEAD, BODY, RELEASED  a slot's head and body; the released words  ring.hpp
//   has_body              RingMode::has_body                          ring_mode.hpp
//
// A head has 2 words and a body 1. A stamp has 1 bit for the lap in place of 7, and positions count
// to 8 in place of 2^64, so both wrap. A record's data is its position. A unit is one thread.
// No store overtakes an earlier load of its thread, which is what `store_after_reads` takes for
// granted. Markers and the stop are in lease.pml.
//
// Checked: each reader takes each of its records once, in order, whole and fresh; no deadlock.

#include "planted.pml"

#define RELEASE_BEFORE_READ 1
#define FIRST_STAMP_ONLY 2
#define NO_ACQUIRE 3
#define NO_FENCE 4
#define FIRST_READER_ONLY 5
#define FRESH_MEMORY_MATCHES 6
#define RELEASE_FALLS_SHORT 7

#define DEPTH 2
#define POSITIONS 8

#define HEAD(position, i) ((position) % DEPTH * 3 + i)
#define BODY(position) ((position) % DEPTH * 3 + 2)
#define RELEASED(reader) (3 * DEPTH + reader)
#define WORDS 8

// As in `stamp_of`, the top bit keeps fresh memory from matching any lap.
#define stamp_of(position) ((position) / DEPTH % 2 | (planted(FRESH_MEMORY_MATCHES) -> 0 : 2))
#define has_stamp(word, position) ((word) >> 4 == stamp_of(position))
#define data_of(word) ((word) & 15)
#define record_at(position) (position + 1)

// From -4 to 3: the ends are never further apart, so this is the difference of the 64-bit counts.
#define ahead(a, b) ((a - b + POSITIONS + POSITIONS / 2) % POSITIONS - POSITIONS / 2)

byte memory[WORDS];
byte in_flight[WORDS];  // a stored value plus 1, or 0
bool has_body;
byte writers;
byte readers;

hidden byte head_is_whole;
hidden byte body_is_fresh;

inline store(word, value) { in_flight[word] = (value) + 1 }

#define LAND(word) \
  d_step { in_flight[word] != 0 -> memory[word] = in_flight[word] - 1; in_flight[word] = 0 }

proctype Bus() {
  do
  :: LAND(0) :: LAND(1) :: LAND(2) :: LAND(3) :: LAND(4) :: LAND(5) :: LAND(6) :: LAND(7)
  od
}

#define room_by(reader) (ahead(memory[RELEASED(reader)], position) + DEPTH)
#define first_lags (readers == 1 || planted(FIRST_READER_ONLY) || room_by(0) < room_by(1))
#define least_room (first_lags -> room_by(0) : room_by(1))

proctype Writer(byte position) {
  byte room = DEPTH - position;  // from the cursor to `room_until`
  do
  :: d_step {
       room > 0 || least_room > 0;
       room = (room > 0 -> room : least_room);
       if
       :: has_body -> store(BODY(position), record_at(position))
       :: else
       fi
     }
     d_step {
       // The fence: the body has landed before a word of the head can.
       in_flight[BODY(position)] == 0 || planted(NO_FENCE);
       store(HEAD(position, 0), stamp_of(position) << 4 | record_at(position));
       store(HEAD(position, 1), stamp_of(position) << 4 | record_at(position));
       position = (position + writers) % POSITIONS;
       room = (room > writers -> room - writers : 0)
     }
  od
}

// A poll that misses a stamp keeps nothing, so only the one that succeeds is a step. A GPU's
// threads load a head's words in any order.
inline load_head_word(i) {
  has_stamp(memory[HEAD(position, i)], position) || (planted(FIRST_STAMP_ONLY) && i == 1);
  head_is_whole = data_of(memory[HEAD(position, i)]) == record_at(position);
  assert(head_is_whole)
}

inline release() {
  store(RELEASED(me), (position + (planted(RELEASE_FALLS_SHORT) -> 0 : readers)) % POSITIONS)
}

#define body_matches (cached == record_at(position) && memory[BODY(position)] == cached)

proctype Reader(byte me) {
  byte position = me;
  byte cached;  // the oldest value that a load of the body may give
  bit first;
  do
  :: atomic {
       if
       :: load_head_word(0); first = 0
       :: load_head_word(1); first = 1
       fi
     }
     d_step {
       load_head_word(1 - first);
       first = 0;
       if
       :: has_body && !planted(NO_ACQUIRE) -> cached = memory[BODY(position)]
       :: else
       fi;
       if
       :: planted(RELEASE_BEFORE_READ) -> release()
       :: else
       fi
     }
     d_step {
       body_is_fresh = !has_body || body_matches;
       assert(body_is_fresh);
       release();
       position = (position + readers) % POSITIONS;
       cached = memory[BODY(position)]
     }
  od
}

init {
  atomic {
    if :: has_body = true :: has_body = false fi;
    if :: writers = 1 :: writers = 2 fi;
    if :: readers = 1 :: readers = 2 fi;
    run Bus();
    run Writer(0);
    run Reader(0);
    if :: writers == 2 -> run Writer(1) :: else fi;
    if :: readers == 2 -> run Reader(1) :: else fi
  }
}

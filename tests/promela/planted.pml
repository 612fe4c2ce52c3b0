// Chooses the planted bug. Each model numbers its own, and 0 is the protocol as it is. To see how
// one goes wrong, in a copy of this folder:
//
//   spin -DBUG=WAIT_MISSES_STOP -a lease.pml && cc -DNFAIR=3 pan.c -o pan && ./pan -a -f
//   spin -DBUG=WAIT_MISSES_STOP -t -p -g lease.pml
//
// Spin prints the text of an assertion that fails, so each is a variable named for its promise.
//
// With BUG_FROM_ENVIRONMENT the verifier reads the number from $BUG as it starts, so that one
// compile serves all of a model's searches.

#ifdef BUG_FROM_ENVIRONMENT
c_code {
  static int asked_for;
  __attribute__((constructor)) static void ask(void) { asked_for = atoi(getenv("BUG")); }
}
hidden byte bug = c_expr { asked_for };
#define planted(which) (bug == which)
#else
#ifndef BUG
#define BUG 0
#endif
#define planted(which) (BUG == which)
#endif

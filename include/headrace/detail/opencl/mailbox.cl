// How the host hands batches to a kernel that is running, in fine-grained shared memory. Each call
// has a ticket, and tickets count on from batch to batch. C++ and OpenCL C both read this text.
//
//   word          writer                     readers
//   posted        the host                   work-groups; releases a batch's input
//   expired       the host                   work-groups; the newest lease that must end
//   first, jobs   the host, before `posted`  work-groups; the tickets of a slot's batch
//   claimed       work-groups, atomically    the same; the next ticket to be had
//   done          work-groups add 1          the host; releases a call's output
//
// The host also zeroes `done`.

enum { mailbox_slots = 3 };

// The padding keeps the words that the host writes and those that work-groups write in different
// cache lines.
struct Mailbox {
  MailWord posted;
  MailWord expired;
  MailWord first[mailbox_slots];
  MailWord jobs[mailbox_slots];
  u32 padding[24];
  MailWord claimed;
  u32 more_padding[31];
  MailWord done[mailbox_slots];
};

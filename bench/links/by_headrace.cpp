// The exchanges of exchanges.hpp, as pipelines over several processes.
#include <array>

#include "daq_stream.hpp"
#include "exchanges.hpp"
#include "forks.hpp"
#include "free_address.hpp"

namespace headrace::bench {
namespace {

// The processes are named by their numbers.
Pipeline with_processes(unsigned count) {
  Pipeline pipeline;
  for (unsigned i = 0; i < count; ++i) pipeline.add_process(std::to_string(i), free_address());
  return pipeline;
}

void add_stream(Pipeline& pipeline, const std::string& name, u32 words, unsigned from) {
  const Settings input{{"dtype", "uint64"}, {"shape", words}, {"process", from}};
  pipeline.connect(pipeline.add(name + "_in", "input", input).out,
                   pipeline.add(name + "_out", "output", {{"process", 1 - from}}).in);
}

template <class Work>
Measurement in_each_process(const Pipeline& pipeline, unsigned count, const char* transports,
                            Work work) {
  return in_processes(count, transports, [&](unsigned number) {
    Run run(pipeline, {.backend = Backend::cpu, .budget = 1, .process = std::to_string(number)});
    const Measurement measurement = work(run, number);
    run.wait();
    run.stop();
    require(run.counters().lost == 0, "a record is lost");
    return measurement;
  });
}

Slot<u64> claim_from(const Writer<u64>& writer) {
  const Slot<u64> slot = writer.claim(wait_limit);
  require(bool(slot), "the ring has no room");
  return slot;
}

}  // namespace

Measurement stream_by_headrace(const Exchange& exchange) {
  Pipeline pipeline = with_processes(2);
  add_stream(pipeline, "records", exchange.words, 1);
  const u64 total = exchange.warm_up() + exchange.count;
  return in_each_process(pipeline, 2, exchange.transports, [&](const Run& run, unsigned number) {
    if (number == 1) {
      const Writer<u64> writer = run.writer<u64>("records_in");
      for (u64 i = 0; i < total; ++i) {
        stamp(claim_from(writer).samples, i);
        require(writer.publish() == Status::ok, "a record was refused");
      }
      writer.close();
      return Measurement{};
    }
    const Reader<u64> reader = run.reader<u64>("records_out");
    Clock::time_point start;
    for (u64 i = 0; i < total; ++i) {
      if (i == exchange.warm_up()) start = Clock::now();
      const Result<u64> record = reader.take(wait_limit);
      require(record && has_stamp(record.values, i), "a record is wrong");
    }
    return from_throughput(exchange.count, exchange.bytes(), Clock::now() - start);
  });
}

Measurement trips_by_headrace(const Exchange& exchange) {
  Pipeline pipeline = with_processes(2);
  add_stream(pipeline, "records", exchange.words, 0);
  add_stream(pipeline, "answers", 1, 1);
  return in_each_process(pipeline, 2, exchange.transports, [&](const Run& run, unsigned number) {
    const Writer<u64> writer = run.writer<u64>(number == 0 ? "records_in" : "answers_in");
    const Reader<u64> reader = run.reader<u64>(number == 0 ? "answers_out" : "records_out");
    Measurement measurement;
    Result<u64> taken;
    for (u64 i = 1; number == 1 && (taken = reader.take(wait_limit)); ++i) {
      const std::array answer{has_stamp(taken.values, i) ? i : 0};
      require(writer.push(answer) == Status::ok, "an answer was refused");
    }
    if (number == 0) {
      measurement = time_trips(
          exchange.count, [&](u32 i) { stamp(claim_from(writer).samples, i); },
          [&](u32 /*i*/, Clock::time_point start) {
            require(writer.publish({.timestamp = start}) == Status::ok, "a record was refused");
            taken = reader.take(wait_limit);
          },
          [&](u32 i) { return taken && taken.values[0] == i; });
    }
    writer.close();
    return measurement;
  });
}

Measurement shared_out(unsigned workers, const char* transports, u32 count) {
  const auto records = whole_records();
  Pipeline pipeline = with_processes(workers + 1);
  Settings search = peak_settings(*records);
  Value::List sharers;
  for (unsigned worker = 1; worker <= workers; ++worker) sharers.emplace_back(worker);
  search.emplace("process", sharers);
  const Node in = pipeline.add("in", "input",
                               {{"dtype", "int32"}, {"shape", records->samples()}, {"process", 0}});
  const Node peaks = pipeline.add("peaks", "peaks", search);
  // The first lap is not timed, and is long in a ring of the usual depth.
  pipeline.connect(in.out, peaks.in, {.depth = 128});
  pipeline.connect(peaks.out, pipeline.add("out", "output", {{"process", 0}}).in);
  return in_each_process(pipeline, workers + 1, transports, [&](Run& run, unsigned number) {
    return number == 0 ? at_full_speed(run, *records, count) : Measurement{};
  });
}

}  // namespace headrace::bench

// Every record is an array:
//   update  [version, from, occasion, is_complete, [engine], [owner], [spending], [spending]]
//   engine    [id, in_flight, requests, context, memory, remaining, [event]]
//   event     [step, flight, prefill_tokens, prefill_pairs, answer_kind]
//   owner     [response_id, engine_id]
//   spending  [name, requests_per_minute, tokens_per_minute, requests, tokens], in thousandths

#include "extensions/replicas/update.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lib/msgpack/reader.h"
#include "lib/msgpack/writer.h"

namespace warmroute::replicas {
namespace {

using msgpack::Reader;
using msgpack::Writer;

constexpr uint64_t kUpdateVersion = 1;
constexpr size_t kUpdateFields = 8;
// These keep sums over all peers, and the times predicted from them, in range.
constexpr double kMostRequests = 1e6;
constexpr double kMostTokens = 1e10;
constexpr double kMostUnits = 1e15;
constexpr double kThousand = 1000;

int64_t rounded(double amount) { return std::llround(std::clamp(amount, -kMostUnits, kMostUnits)); }

double read_amount(Reader& in, double most, double least = 0) {
  return std::clamp(static_cast<double>(static_cast<int64_t>(in.integer())), least, most);
}

template <class Enum>
Enum read_enum(Reader& in, Enum last) {
  const uint64_t number = in.integer();
  if (number <= static_cast<uint64_t>(last)) return static_cast<Enum>(number);
  in.fail();
  return last;
}

void expect_fields(Reader& in, size_t count) {
  if (in.array() != count) in.fail();
}

void write_record(Writer& out, const FlightEvent& event) {
  out.array(5).integer(static_cast<int64_t>(event.step)).unsigned_integer(event.flight);
  out.integer(rounded(event.prefill_tokens)).integer(rounded(event.prefill_pairs));
  out.integer(event.answer_kind);
}

void read_record(Reader& in, FlightEvent& event) {
  expect_fields(in, 5);
  event = {read_enum(in, FlightEvent::Step::withdrawn), in.integer(), read_amount(in, kMostTokens),
           read_amount(in, kMostUnits), static_cast<uint32_t>(in.integer())};
}

void write_record(Writer& out, const ResponseOwners::Entry& owner) {
  out.array(2).text(owner.response_id).text(owner.engine_id);
}

void read_record(Reader& in, ResponseOwners::Entry& owner) {
  expect_fields(in, 2);
  owner = {std::string(in.text()), std::string(in.text())};
}

void write_record(Writer& out, const KeyRates::Spending& spending) {
  out.array(5).text(spending.name);
  for (double amount : {spending.requests_per_minute, spending.tokens_per_minute, spending.requests,
                        spending.tokens}) {
    out.integer(rounded(amount * kThousand));
  }
}

void read_record(Reader& in, KeyRates::Spending& spending) {
  auto amount = [&](double least) { return read_amount(in, kMostUnits, least) / kThousand; };
  expect_fields(in, 5);
  spending = {std::string(in.text()), amount(0), amount(0), amount(0), amount(-kMostUnits)};
}

void write_record(Writer& out, const EngineLoad& engine);
void read_record(Reader& in, EngineLoad& engine);

template <class Record>
void write_records(Writer& out, const std::vector<Record>& records) {
  out.array(records.size());
  for (const Record& record : records) write_record(out, record);
}

template <class Record>
void read_records(Reader& in, std::vector<Record>& records) {
  for (size_t left = in.array(); left > 0 && in.ok(); --left) {
    read_record(in, records.emplace_back());
  }
}

void write_record(Writer& out, const EngineLoad& engine) {
  const LoadLevel& level = engine.level;
  out.array(7).text(engine.engine_id).integer(engine.in_flight);
  for (double amount :
       {level.requests, level.context_tokens, level.memory_tokens, level.remaining_tokens}) {
    out.integer(rounded(amount));
  }
  write_records(out, engine.events);
}

void read_record(Reader& in, EngineLoad& engine) {
  expect_fields(in, 7);
  engine.engine_id = in.text();
  engine.in_flight = static_cast<uint32_t>(read_amount(in, kMostRequests));
  engine.level = {read_amount(in, kMostRequests), read_amount(in, kMostTokens),
                  read_amount(in, kMostTokens), read_amount(in, kMostTokens)};
  read_records(in, engine.events);
}

}  // namespace

std::string encode(const Update& update) {
  Writer out;
  out.array(kUpdateFields).unsigned_integer(kUpdateVersion).unsigned_integer(update.from);
  out.integer(static_cast<int64_t>(update.occasion)).integer(update.load.is_complete ? 1 : 0);
  write_records(out, update.load.engines);
  write_records(out, update.owners);
  write_records(out, update.spent);
  write_records(out, update.levels);
  return out.take();
}

Result<Update> decode_update(std::string_view bytes) {
  Reader in(bytes);
  const size_t fields = in.array();
  if (const uint64_t version = in.integer(); in.ok() && version != kUpdateVersion) {
    return fail(fmt::format("its format is {}, and this router's is {}", version, kUpdateVersion));
  }
  Update update{in.integer(), read_enum(in, Update::Occasion::leaving), {in.integer() != 0}};
  read_records(in, update.load.engines);
  read_records(in, update.owners);
  read_records(in, update.spent);
  read_records(in, update.levels);
  if (fields != kUpdateFields || !in.ok() || !in.at_end()) return fail("it is not a bulletin");
  return update;
}

}  // namespace warmroute::replicas

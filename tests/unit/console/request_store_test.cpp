#include "extensions/console/request_store.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "console/records.h"
#include "extensions/console/journal.h"

namespace warmroute::console {
namespace {

using Ids = std::vector<std::string>;

Ids ids_in(const RequestStore& store, RequestList list, std::string_view text = "",
           size_t limit = 50) {
  Ids ids;
  for (const FoundRequest& request : store.find(list, text, limit)) ids.push_back(request.id);
  return ids;
}

bool has(const RequestStore& store, const std::string& id) {
  return ids_in(store, RequestList::latest, id) == Ids{id};
}

TEST(RequestStore, FindsAnyOfTheLastHundredThousand) {
  RequestStore store;
  for (int i = 0; i < 100'010; ++i) store.add(record_of("r" + std::to_string(i)), false);
  EXPECT_FALSE(has(store, "r9"));
  for (const char* id : {"r10", "r50000", "r99999", "r100000", "r100009"})
    EXPECT_TRUE(has(store, id)) << id;
  EXPECT_EQ(ids_in(store, RequestList::latest, "", 2), (Ids{"r100009", "r100008"}));
}

TEST(RequestStore, KeepsSlowAndFailedOnesThroughAFloodOfRefusals) {
  RequestStore store(4, 3);
  const std::vector attempts{attempt_at("http://a", Verdict::engine_fault), attempt_at("http://b")};
  const std::vector legs{attempt_at("http://a"), attempt_at("http://b")};
  RequestRecord broken = record_of("broken");
  broken.blame = Culprit::engine;
  store.add(record_of("fine", 200, legs), false);
  store.add(record_of("failed", 502), false);
  store.add(broken, false);
  store.add(record_of("slow"), true);
  store.add(record_of("retried", 200, attempts), false);
  EXPECT_TRUE(has(store, "slow")) << "once, though it is in two lists";
  for (int i = 0; i < 20; ++i) store.add(record_of("refused" + std::to_string(i), 429), false);

  EXPECT_FALSE(has(store, "fine"));
  for (const char* id : {"failed", "broken", "slow", "retried"}) EXPECT_TRUE(has(store, id)) << id;
  EXPECT_EQ(ids_in(store, RequestList::failed), (Ids{"broken", "failed"}));
  EXPECT_EQ(ids_in(store, RequestList::refused), (Ids{"refused19", "refused18", "refused17"}));
  EXPECT_EQ(ids_in(store, RequestList::retried), Ids{"retried"});
}

TEST(RequestStore, FindsByEachNameButNotByAPartOfOne) {
  RequestStore store;
  const std::vector attempts{attempt_at("http://10.0.0.1:80", Verdict::busy),
                             attempt_at("http://b")};
  RequestRecord record = record_of("id", 200, attempts);
  record.tenant = "ann";
  record.engine_id = "e7";
  store.add(record, false);
  for (const char* text : {"prod", "m@new", "ann", "e7", "http://b", "10.0.0.1:80"}) {
    EXPECT_EQ(ids_in(store, RequestList::latest, text), Ids{"id"}) << text;
  }
  for (const char* text : {"i", "pro", "0.0.0.1:80"})
    EXPECT_EQ(ids_in(store, RequestList::latest, text), Ids{}) << text;
}

TEST(RequestStore, BoundsWhatAClientOrAStormOfRetriesCanMakeItKeep) {
  RequestStore store;
  std::vector<AttemptSummary> attempts;
  attempts.reserve(32);
  for (int i = 1; i <= 32; ++i) attempts.push_back(attempt_at(std::to_string(i), Verdict::busy));
  const std::string id(256, 'x');
  std::string route = "a";
  while (route.size() < 250) route += "é";
  RequestRecord record = record_of(id, 404, attempts);
  record.route = route;
  record.route_is_known = false;
  store.add(record, false);

  const FoundRequest found = store.find(RequestList::latest, id, 1).at(0);
  EXPECT_EQ(found.route, route.substr(0, 63));
  EXPECT_EQ(found.model, "");
  EXPECT_TRUE(std::isnan(found.figures.first_token_s));
  EXPECT_EQ(found.figures.attempt_count, 32);
  ASSERT_EQ(found.attempts.size(), RequestStore::kMaxAttempts);
  EXPECT_EQ(found.attempts[6].server, "7");
  EXPECT_EQ(found.attempts[7].server, "32");
}

TEST(RequestStore, ASearchSeesWholeRequestsWhileTheRingTurns) {
  RequestStore store(300, 10);
  std::atomic<bool> is_done = false;
  std::thread writer([&] {
    for (int i = 0; i < 20'000; ++i) {
      const std::string id = std::to_string(i);
      RequestRecord record = record_of(id);
      record.tenant = id;
      store.add(record, false);
    }
    is_done = true;
  });
  do {
    for (const FoundRequest& request : store.find(RequestList::latest, "prod", 200)) {
      EXPECT_EQ(request.id, std::to_string(request.figures.number));
      EXPECT_EQ(request.tenant, request.id);
    }
  } while (!is_done);
  writer.join();
}

TEST(NameTable, IsBoundedAndMakesRoomOnceNamesAreUnused) {
  NameTable table(2);
  const Name kept = table.intern("a");
  Name other = table.intern("b");
  EXPECT_EQ(table.intern("c").text(), NameTable::kNotKept);
  EXPECT_EQ(table.intern("a").text().data(), kept.text().data());
  other = kept;
  EXPECT_EQ(table.intern("c").text(), "c");
  EXPECT_EQ(other.text(), "a");
}

TEST(Journal, IsBoundedInBytes) {
  Journal journal(100, 7);
  for (const char* json : {"111", "222", "333"}) journal.add({.json = json});
  EXPECT_EQ(journal.json_after(0), R"({"last":3,"entries":[222,333]})");
  EXPECT_EQ(journal.json_after(0, 1), R"({"last":3,"entries":[333]})");
}

}  // namespace
}  // namespace warmroute::console

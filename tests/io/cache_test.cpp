#include "io/cache.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <atomic>
#include <thread>

#include "base/error.h"
#include "support/environment.h"
#include "support/files.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Cache : public testing::Test {
 protected:
  Cache() { environment.set("LOCKSTEP_CACHE", scratch.path() / "cache"); }

  CacheEntry open() {
    return CacheEntry::open(key, Log(), [&](CacheWriter& writer) {
      ++builds;
      std::this_thread::sleep_for(build_time);
      writer.append(read_file(key.files[0]));
      writer.end_section();
      writer.end_section();
      writer.append(std::vector<int64_t>{1, 2});
      writer.append(std::vector<int64_t>{3});
      writer.end_section();
    });
  }

  std::vector<std::string> stored_files() const {
    std::vector<std::string> names;
    for (const auto& file : fs::recursive_directory_iterator(scratch.path() / "cache")) {
      if (file.is_regular_file() && file.path().filename() != "lock") names.push_back(file.path().filename());
    }
    return names;
  }

  test::Scratch scratch;
  test::Environment environment;
  CacheKey key{.kind = "thing", .version = 1, .files = {scratch.write("input", "abc")}};
  std::atomic<int> builds = 0;
  std::chrono::milliseconds build_time{};
};

TEST_F(Cache, BuildsOnceAndKeepsSectionsApartAndAligned) {
  open();
  key.files[0] = scratch.path() / "." / "input";
  const CacheEntry entry = open();
  EXPECT_EQ(builds, 1);
  EXPECT_THAT(entry.section<char>(0), ElementsAre('a', 'b', 'c'));
  EXPECT_TRUE(entry.section<int32_t>(1).empty());
  EXPECT_THAT(entry.section<int64_t>(2), ElementsAre(1, 2, 3));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(entry.section<int64_t>(2).data()) % 64, 0);
}

TEST_F(Cache, ReplacesAnEntryWhenItsFileVersionOrSettingsChange) {
  const CacheEntry old = open();
  scratch.write("input", "de");
  EXPECT_THAT(open().section<char>(0), ElementsAre('d', 'e'));
  EXPECT_THAT(old.section<char>(0), ElementsAre('a', 'b', 'c'));
  ++key.version;
  open();
  ++key.settings;
  open();
  EXPECT_EQ(builds, 4);
  EXPECT_THAT(stored_files(), ElementsAre("data"));
}

TEST_F(Cache, RebuildsATornEntryAndClearsWhatAKilledRunLeft) {
  const fs::path path = open().path();
  const std::string whole = read_file(path);
  for (const std::string& torn :
       {std::string(), whole.substr(0, 64), whole.substr(64), whole.substr(1), whole + whole}) {
    write_file(path, torn);
    write_file(path.string() + ".1.partial", "left over");
    open();
    EXPECT_EQ(read_file(path), whole);
    EXPECT_THAT(stored_files(), ElementsAre("data"));
  }
}

TEST_F(Cache, KeepsNothingOfABuildThatFails) {
  EXPECT_THROW(CacheEntry::open(key, Log(), [](CacheWriter&) { reject("bad line"); }), InputError);
  EXPECT_THAT(stored_files(), ElementsAre());
}

TEST_F(Cache, IsBuiltByOneOfSeveralThatStartTogether) {
  build_time = std::chrono::milliseconds(30);
  {
    std::vector<std::jthread> workers(4);
    for (auto& worker : workers) worker = std::jthread([&] { EXPECT_EQ(open().section<char>(0).size(), 3); });
  }
  EXPECT_EQ(builds, 1);
}

TEST_F(Cache, RefusesAFolderItCannotMakeAMissingFileAndAPipe) {
  environment.set("LOCKSTEP_CACHE", key.files[0]);
  EXPECT_THAT(test::input_error([&] { open(); }), HasSubstr("LOCKSTEP_CACHE"));
  key.files = {scratch.path() / "other"};
  EXPECT_THAT(test::input_error([&] { open(); }), HasSubstr("other: can't read it"));
  ASSERT_EQ(mkfifo(key.files[0].c_str(), 0600), 0);
  EXPECT_THAT(test::input_error([&] { open(); }), HasSubstr("pipe"));
}

TEST_F(Cache, LiesUnderTheUsersCacheFolderByDefault) {
  environment.set("LOCKSTEP_CACHE", std::nullopt);
  environment.set("HOME", "/home/someone");
  environment.set("XDG_CACHE_HOME", "");
  EXPECT_EQ(cache_folder(), "/home/someone/.cache/lockstep");
  environment.set("XDG_CACHE_HOME", "/fast");
  EXPECT_EQ(cache_folder(), "/fast/lockstep");
}

}  // namespace
}  // namespace lockstep

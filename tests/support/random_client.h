#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <stop_token>
#include <string>
#include <utility>

#include "tests/support/history.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {

/// Makes seeded random requests on a few groups of 8 KiB, and reports each to a History.
class RandomClient {
 public:
  RandomClient(TestEngine& engine, History& history, std::size_t seed)
      : engine_(engine), history_(history), random_(seed + 1) {}

  static std::size_t action_count() { return actions().size(); }

  /// Stores every group.
  void fill();

  /// Takes one kind of action, which may fail in the ways that faults and other clients explain.
  void act(std::size_t action, std::stop_token stop);

  /// Reads every group, once all clients are done.
  void audit(bool may_be_damaged);

 private:
  using Action = void (RandomClient::*)();
  static std::span<const Action> actions();

  void put();
  void abandon_upload();
  void compare_and_swap();
  void read();
  void capture();
  void accumulate_twice();
  void combine();
  void write_view();
  void average_in_place();
  void swap();
  void replace();
  void move();
  void fail_halfway();

  std::string any_group();
  std::pair<std::string, std::string> two_groups();
  std::string any_device();
  Words any_words();

  Upload declare(const std::string& group, PutOptions options);
  Version upload(const std::string& group, const Words& words, PutOptions options);
  std::pair<Version, Words> download(const std::string& group);
  void execute(std::vector<Op> ops, History::Effect effect);

  /// Goes through the engine's queue, as a server's calls do.
  template <class T>
  T submit(Task<T> task);

  TestEngine& engine_;
  History& history_;
  std::mt19937 random_;
  std::stop_token stop_;
};

}  // namespace tensorhold::testing

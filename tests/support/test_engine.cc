#include "tests/support/test_engine.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "engine/cpu/host.h"
#include "tests/support/values.h"

namespace tensorhold {

void PrintTo(const Array& array, std::ostream* out) {
  const testing::Values values = testing::values_of(array);
  *out << to_string(array.type());
  for (std::size_t i = 0; i < std::min<std::size_t>(values.size(), 24); ++i)
    *out << ' ' << values[i];
}

namespace testing {

TestEngine::TestEngine() : Engine(cpu::open_host()) {}

TestEngine::TestEngine(const Simulator& simulator, MachineOptions options)
    : Engine(cpu::open_host(), simulator.open_gpus(), std::move(options)) {}

MachineOptions TestEngine::fine_grained() {
  return {.min_share_elements = 64, .staging_slot_bytes = 8 * kKiB};
}

Version TestEngine::put(const std::string& name, const Array& array, const std::string& device) {
  Upload upload = declare_upload({{name, array.type()}}, {.device = device});
  return send(std::move(upload), array.bytes());
}

Version TestEngine::send(Upload upload, Bytes bytes) {
  upload.allocate();
  Stripe stripe(upload.cargo());
  stripe.write(ReadableTape(bytes));
  stripe.finish();
  return run(finish_upload(std::move(upload)));
}

std::vector<std::byte> read_all(const Download& download) {
  std::vector<std::byte> bytes(download.cargo()->size());
  Stripe(download.cargo()).read(bytes);
  return bytes;
}

Array TestEngine::get(const std::string& name) {
  const Download opened = run(download({name}));
  return {opened.arrays().at(0).type, read_all(opened)};
}

std::vector<std::string> TestEngine::names() const {
  std::vector<std::string> found;
  for (const ArrayInfo& info : list()) {
    found.push_back(info.name);
  }
  return found;
}

std::vector<std::string> TestEngine::device_names() const {
  std::vector<std::string> found;
  for (const DeviceInfo& device : describe().devices) found.push_back(device.name);
  return found;
}

std::size_t TestEngine::memory_used() const {
  std::size_t total = 0;
  for (const DeviceInfo& device : describe().devices) total += device.memory_used_bytes;
  return total;
}

bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 10'000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

void expect_error(ErrorCode code, std::string_view text, const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << "expected an error with: " << text;
  } catch (const Error& error) {
    EXPECT_EQ(to_string(error.code()), to_string(code)) << error.what();
    EXPECT_NE(std::string_view(error.what()).find(text), std::string_view::npos)
        << "expected: " << text << "\n   found: " << error.what();
  }
}

}  // namespace testing
}  // namespace tensorhold

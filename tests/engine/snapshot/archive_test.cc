// Snapshots of arrays on GPUs. tests/end_to_end/test_snapshots.py has the rest.
#include "engine/snapshot/archive.h"

#include <gtest/gtest.h>

#include "engine/cpu/host.h"
#include "tests/support/rig.h"
#include "tests/support/temporary_folder.h"

namespace tensorhold::testing {
namespace {

using snapshot::Archive;

class Archives : public RigTest {};

TEST_P(Archives, OpenOnAMachineWithOtherDevices) {
  const TemporaryFolder folder;
  const Array large = floats(std::vector<float>(300'000, 7));
  {
    Archive archive(engine(), folder.path());
    engine().put("large", large, device(0));
    engine().put("small", floats({1, 2}), device(1));
    EXPECT_EQ(archive.save().info.written_bytes, 1'200'008U);
  }
  TestEngine other(Simulator({.memory_limit = kMiB}));
  const Archive archive(other, folder.path());
  EXPECT_EQ(other.get("large"), large);
  EXPECT_EQ(other.get("small"), floats({1, 2}));
  EXPECT_EQ(other.stat("small").version, engine().stat("small").version);
}

INSTANTIATE_TEST_SUITE_P(On, Archives, ::testing::ValuesIn(all_rigs()),
                         ::testing::PrintToStringParamName());

class SavedGpus : public ::testing::Test {
 protected:
  SavedGpus() {
    engine.put("on_0", floats({0}), "sim:0");
    engine.put("on_1", floats({1}), "sim:1");
    engine.put("on_host", floats({2}), "cpu");
    archive->save();
  }

  /// Each array of a data directory, with its first element and its device.
  std::string restore(const std::filesystem::path& path) {
    archive.reset();
    TestEngine restored(Simulator({.gpu_count = 2}));
    const Archive opened(restored, path);
    std::string text;
    for (const ArrayInfo& info : restored.list()) {
      text += fmt::format("{}={}@{} ", info.name, restored.get(info.name).values<float>().at(0),
                          info.device);
    }
    return text;
  }

  TemporaryFolder folder;
  Simulator simulator{{.gpu_count = 2}};
  TestEngine engine{simulator};
  std::unique_ptr<Archive> archive = std::make_unique<Archive>(engine, folder.path());
};

TEST_F(SavedGpus, AMoveIsSavedWithoutWritingTheArrayAgain) {
  engine.run_op({.name = "move", .inputs = {"on_0"}, .device = "sim:1"});
  EXPECT_EQ(archive->save().info.written_bytes, 0U);
  EXPECT_EQ(restore(folder.path()), "on_0=0@sim:1 on_1=1@sim:1 on_host=2@cpu ");
}

TEST_F(SavedGpus, AFaultDuringASaveLeavesTheSnapshotBefore) {
  engine.put("on_0", floats({5}), "sim:0");
  simulator.fail_command_after(0);
  expect_error(ErrorCode::kUnavailable, "injected", [&] { archive->save(); });
  EXPECT_EQ(restore(folder.path()), "on_0=0@sim:0 on_1=1@sim:1 on_host=2@cpu ");
}

TEST_F(SavedGpus, ADamagedArrayNeverReplacesItsSavedValue) {
  simulator.fail_command_after(0);
  expect_error(ErrorCode::kUnavailable, "injected",
               [&] { engine.run_op({"add", {"on_0", 1}, {"on_0"}}); });
  engine.put("on_host", floats({6}), "cpu");
  archive->save();
  EXPECT_EQ(restore(folder.path()), "on_0=0@sim:0 on_1=1@sim:1 on_host=6@cpu ");
}

TEST_F(SavedGpus, AFailedGpuLosesNothingThatWasSavedAlready) {
  engine.put("on_1", floats({5}), "sim:1");
  simulator.break_gpu(0);
  EXPECT_TRUE(archive->rescue().lost.empty());
  EXPECT_EQ(restore(folder.path()), "on_0=0@sim:0 on_1=5@sim:1 on_host=2@cpu ");
}

TEST_F(SavedGpus, WithArraysLostTheRestAreSavedBesideTheSnapshot) {
  engine.put("on_0", floats({4}), "sim:0");
  engine.put("unsaved", floats({4}), "sim:0");
  engine.put("on_host", floats({6}), "cpu");
  simulator.break_gpu(0);
  const Archive::Rescued rescued = archive->rescue();
  EXPECT_EQ(rescued.lost, (std::vector<std::string>{"on_0", "unsaved"}));
  EXPECT_EQ(archive->set_aside(), std::vector{rescued.path});
  EXPECT_EQ(restore(folder.path()), "on_0=0@sim:0 on_1=1@sim:1 on_host=2@cpu ");
  EXPECT_EQ(restore(rescued.path), "on_0=0@sim:0 on_1=1@sim:1 on_host=6@cpu ");
}

TEST_F(SavedGpus, AFaultDuringARescueStillSavesTheHost) {
  engine.put("on_1", floats({5}), "sim:1");
  engine.put("on_host", floats({6}), "cpu");
  simulator.break_gpu(0);
  simulator.fail_command_after(0);
  const Archive::Rescued rescued = archive->rescue();
  EXPECT_EQ(rescued.lost, std::vector<std::string>{"on_1"});
  EXPECT_EQ(restore(rescued.path), "on_0=0@sim:0 on_1=1@sim:1 on_host=6@cpu ");
}

TEST(SavedSpills, FitAgainWhereTheyDidBefore) {
  const TemporaryFolder folder;
  const auto run = [&](bool is_first) {
    const Simulator simulator({.memory_limit = kMiB});
    TestEngine engine(cpu::open_host({.memory_limit = 700 * kKiB}), simulator.open_gpus(),
                      TestEngine::fine_grained());
    Archive archive(engine, folder.path());
    if (is_first) {
      engine.put("cold", floats(std::vector<float>(125 * kKiB)));
      engine.put("hot", floats(std::vector<float>(200 * kKiB)));
      archive.save();
    }
    EXPECT_EQ(engine.stat("cold").device, "cpu");
    EXPECT_EQ(engine.stat("hot").device, "sim:0");
  };
  run(true);
  run(false);
}

}  // namespace
}  // namespace tensorhold::testing

#include "client/cli/files/drafts.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <set>
#include <string>
#include <system_error>
#include <thread>
#include <tuple>

namespace tensorhold::cli {
namespace {

namespace fs = std::filesystem;

struct Drafts {
  const std::string prefix = fmt::format(".tensorhold-{}-", getpid());
  std::mutex mutex;
  std::set<fs::path> folders;
  unsigned count = 0;
};

/// Never destroyed, since a signal may come while the program exits.
Drafts& drafts() {
  static auto* const all = new Drafts;
  return *all;
}

void die_of(const sigset_t& signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  const std::scoped_lock lock(drafts().mutex);
  std::error_code ignored;
  for (const fs::path& folder : drafts().folders) {
    for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
      if (file.filename().native().starts_with(drafts().prefix)) fs::remove(file, ignored);
    }
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::ignore = std::raise(signal);
}

}  // namespace

fs::path name_draft(const fs::path& target) {
  const std::scoped_lock lock(drafts().mutex);
  const fs::path folder = *drafts().folders.insert(fs::absolute(target).parent_path()).first;
  return folder / fmt::format("{}{}.partial", drafts().prefix, drafts().count++);
}

void remove_drafts_on_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(die_of, signals).detach();
}

}  // namespace tensorhold::cli

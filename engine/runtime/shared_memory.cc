#include "engine/runtime/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

Descriptor create_sealed_file(std::size_t size) {
  if (size == 0) reject("shared memory must have at least one byte");
  Descriptor file(memfd_create("tensorhold", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file && file.is_one_of_the_last())
    fail(ErrorCode::kResourceExhausted, "the server is at its limit on open files");
  // With its pages allocated now, a lack of them is an error here and not a signal later.
  if (!file || fallocate(file.number(), 0, 0, static_cast<off_t>(size)) != 0 ||
      fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_with_errno(ErrorCode::kResourceExhausted, "make shared memory");
  }
  return file;
}

}  // namespace

SharedMemory::SharedMemory(const Machine& machine, std::size_t size)
    : reservation_(machine.memory(kHostId).reserve(size)),
      file_(create_sealed_file(size)),
      mapping_(file_, size),
      pin_(machine.pin(mapping_.bytes())),
      writers_(size) {}

Descriptor SharedMemory::take_file() {
  const std::scoped_lock lock(mutex_);
  return std::move(file_);
}

SharedRange::SharedRange(std::shared_ptr<SharedMemory> memory, ByteRange range, bool writes)
    : memory_(std::move(memory)), range_(range), writes_(writes) {
  const std::size_t size = memory_->mapping_.bytes().size();
  if (!range.lies_within(size)) {
    reject("{} bytes at offset {} lie outside the shared memory, which has {}", range.size,
           range.offset, size);
  }
  if (writes && !memory_->writers_.claim(range)) {
    fail(ErrorCode::kFailedPrecondition, "another download is writing to the same shared memory");
  }
}

SharedRange::~SharedRange() {
  if (writes_) memory_->writers_.abandon(range_);
}

}  // namespace tensorhold

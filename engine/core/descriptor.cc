#include "engine/core/descriptor.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "engine/core/fail.h"

namespace tensorhold {

void fail_with_errno(ErrorCode code, std::string_view action) {
  const std::error_code cause(errno, std::generic_category());
  fail(code, "cannot {}: {}", action, cause.message());
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Descriptor::is_one_of_the_last() const {
  constexpr rlim_t kLast = 64;
  rlimit limit{};
  // A new descriptor has the lowest number that is free.
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && number_ + kLast >= limit.rlim_cur;
}

Mapping::Mapping(const Descriptor& file, std::size_t size) : data_(nullptr, {size}) {
  void* data =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.number(), 0);
  if (data == MAP_FAILED) fail_with_errno(ErrorCode::kResourceExhausted, "map shared memory");
  data_.reset(static_cast<std::byte*>(data));
}

void Mapping::Unmap::operator()(std::byte* data) const noexcept { munmap(data, size); }

}  // namespace tensorhold

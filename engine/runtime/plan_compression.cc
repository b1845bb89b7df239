// Plans the encoders and decoders of gradients. The members of a group go through each stage
// together, so that they wait for the device together.
#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"

namespace tensorhold {
namespace {

ArrayType words(std::size_t count) { return {Dtype::kInt32, {static_cast<std::int64_t>(count)}}; }

CodeHeader header_for_input(const Job& job, CodeFormat format) {
  return make_header(format, job.input(0).dtype, job.input(0).count(),
                     required(get_real(job.attributes(), "threshold"), "threshold"));
}

/// Null if the op has no second output.
std::byte* open_residual(Job& job) {
  if (job.call().outputs.size() < 2) return nullptr;
  return job
      .result_in_place(job.call().outputs[1], job.input(0).type(), Placement::on(job.worker()))
      .data();
}

void plan_encode_bitmap(Job& job) {
  const CodeHeader header = header_for_input(job, CodeFormat::kBitmap);
  const ArrayView input = job.aligned(job.input(0));
  const ArrayView code = job.result(0, words(CodeHeader::kWords + bitmap_words(input.count())));
  job.add(EncodeBitmap{header, input.dtype, input.data(), open_residual(job),
                       code.data<std::uint32_t>()});
}

/// An array whose entries are being counted.
struct Counting {
  SelectEntries select;
  std::span<const std::uint32_t> chunk_sizes;
};

Counting count_entries(Job& job) {
  const CodeHeader header = header_for_input(job, CodeFormat::kThreshold);
  const ArrayView input = job.aligned(job.input(0));
  const ArrayView memory = job.scratch(words(Selection::words_for(input.count())));
  const Selection selection(memory.data<std::uint32_t>(), input.count());
  const SelectEntries select{header, input.dtype, input.data(), selection};
  if (input.count() == 0) return {select, {}};
  job.add(select);
  return {select, job.read_back<std::uint32_t>(
                      memory.part(selection.sizes - selection.bits, selection.chunks))};
}

void plan_encode_threshold(Workspace& workspace, const Call& call) {
  const std::optional<std::int64_t> most = get_integer(call.attributes, "max_entries");
  if (most.value_or(0) < 0) reject("max_entries is {}, but must not be negative", most.value_or(0));
  Jobs jobs(workspace, call, OutputUse::kReplace);
  std::vector<Counting> countings;
  jobs.each([&](Job& job, std::size_t /*index*/) { countings.push_back(count_entries(job)); });
  workspace.schedule().run_so_far();

  jobs.finish([&](Job& job, std::size_t index) {
    auto [header, dtype, input, selection] = countings[index].select;
    const std::span<const std::uint32_t> sizes = countings[index].chunk_sizes;
    const std::int64_t selected = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
    header.entry_count = static_cast<std::int32_t>(std::min(selected, most.value_or(selected)));
    const ArrayView code = job.result(0, words(CodeHeader::kWords + header.entry_count));
    std::byte* residual = open_residual(job);
    if (residual != nullptr && residual != input)
      job.add(Copy{input, residual, job.input(0).size_bytes()});
    job.add(EncodeThreshold{header, dtype, selection, input, residual, code.data<std::int32_t>()});
  });
}

/// A code, and what the host reads of it to check it.
struct Decoding {
  ArrayView code;
  const CodeHeader* first_words;
  const std::uint32_t* last_word;
  CodeHeader header{};
  const std::uint32_t* faults = nullptr;
};

Decoding read_ends(Job& job) {
  const ArrayView& given = job.input(0);
  if (given.dtype != Dtype::kInt32 || given.layout.rank() != 1 ||
      given.count() < CodeHeader::kWords) {
    reject("a code is an int32 vector of at least 4 words, but {} is {}",
           describe_input(job.call(), 0), to_string(given.type()));
  }
  const ArrayView code = job.dense(given);
  return {code, job.read_back<CodeHeader>(code.part(0, CodeHeader::kWords)).data(),
          job.read_back<std::uint32_t>(code.part(code.count() - 1, 1)).data()};
}

/// Checks the ends of a code, and has a threshold code's entries checked.
void check_ends(Job& job, Decoding& decoding, CodeFormat format) {
  const CodeHeader& header = decoding.header = *decoding.first_words;
  check_header(header, format, decoding.code.count());
  if (format == CodeFormat::kBitmap) return check_padding(header, *decoding.last_word);
  if (header.entry_count == 0) return;
  const ArrayView verdict = job.scratch(words(1));
  job.add(CheckEntries{header, decoding.code.data<std::int32_t>(), verdict.data<std::uint32_t>()});
  decoding.faults = job.read_back<std::uint32_t>(verdict).data();
}

void decode(Job& job, const Decoding& decoding, CodeFormat format) {
  const CodeHeader& header = decoding.header;
  const std::uint32_t faults = decoding.faults != nullptr ? *decoding.faults : 0;
  if ((faults & kEntryOutOfRange) != 0) {
    reject("the code has an entry that is 0, or beyond its {} elements", header.element_count);
  }
  if (faults != 0) reject("the code has two entries for one element");

  const ArrayView target = job.update(0, {Dtype::kFloat32, {header.element_count}});
  if (std::cmp_not_equal(target.count(), header.element_count)) {
    reject("the code is for {} elements, but the output is {}", header.element_count,
           to_string(target.type()));
  }
  check_threshold(header.threshold, target.dtype);
  if (header.entry_count == 0) return;
  if (format == CodeFormat::kBitmap) {
    job.add(DecodeBitmap{header, target.dtype, decoding.code.data<std::uint32_t>(), target.data()});
  } else {
    job.add(
        DecodeThreshold{header, target.dtype, decoding.code.data<std::int32_t>(), target.data()});
  }
}

void plan_decode(Workspace& workspace, const Call& call, CodeFormat format) {
  Jobs jobs(workspace, call, OutputUse::kUpdate);
  std::vector<Decoding> decodings;
  jobs.each([&](Job& job, std::size_t /*index*/) { decodings.push_back(read_ends(job)); });
  workspace.schedule().run_so_far();
  jobs.each([&](Job& job, std::size_t index) { check_ends(job, decodings[index], format); });
  workspace.schedule().run_so_far();
  jobs.finish([&](Job& job, std::size_t index) { decode(job, decodings[index], format); });
}

}  // namespace

void plan_op(CodeOp op, Workspace& workspace, const Call& call) {
  switch (op) {
    case CodeOp::kEncodeBitmap: return for_each_job(workspace, call, plan_encode_bitmap);
    case CodeOp::kEncodeThreshold: return plan_encode_threshold(workspace, call);
    case CodeOp::kDecodeBitmap: return plan_decode(workspace, call, CodeFormat::kBitmap);
    case CodeOp::kDecodeThreshold: return plan_decode(workspace, call, CodeFormat::kThreshold);
  }
}

}  // namespace tensorhold

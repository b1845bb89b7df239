#include <gtest/gtest.h>

#include "engine/core/byte_size.h"
#include "engine/core/name.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

TEST(Names, MayBeAnyPrintableText) {
  for (const char* name : {"a", "../../etc/passwd", "模型/层 0.weight", "🙂", " ", "a//b"}) {
    EXPECT_NO_THROW(check_array_name(name)) << name;
  }
}

TEST(Names, MustBeWellFormedAndPrintable) {
  for (const char* name : {"a\n", "\x1b[2J", "\x7f", "\xc2\x9b", "\xff", "\xc0\xaf", "\xe2\x82",
                           "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    expect_refusal("control character or invalid UTF-8", [&] { check_name(name); });
  }
  expect_refusal("empty", [] { check_name(""); });
  expect_refusal("1025 bytes", [] { check_name(std::string(1025, 'a')); });
  expect_refusal("names a group", [] { check_array_name("a/"); });
}

TEST(Names, AreEscapedAndShortenedInMessages) {
  EXPECT_EQ(quote("é\n\xff"), "'é\\x0a\\xff'");
  EXPECT_LT(quote(std::string(100'000, 'a')).size(), 200U);
}

TEST(Names, CannotRearrangeTheTextAroundThem) {
  EXPECT_EQ(plain_text("a\xe2\x80\xa8z"), "a\\xe2\\x80\\xa8z");  // A line separator.
  const std::string right_to_left = {'\xe2', '\x80', '\xae'};
  EXPECT_EQ(plain_text("a" + right_to_left), "a\\xe2\\x80\\xae");
  EXPECT_EQ(plain_text("模型 🙂"), "模型 🙂");
}

TEST(ByteSizes, AreReadAndWrittenWithUnits) {
  EXPECT_EQ(parse_bytes("4096"), 4096U);
  EXPECT_EQ(parse_bytes("1.5GiB"), 3 * kGiB / 2);
  EXPECT_EQ(parse_bytes("500 MB"), 500'000'000U);
  EXPECT_EQ(format_bytes(3 * kGiB / 2), "1.5 GiB");
  for (const char* text : {"", "GiB", "-1", "1 parsec", "nan", "inf", "1e30"}) {
    expect_refusal("is not a size", [&] { parse_bytes(text); });
  }
}

}  // namespace
}  // namespace tensorhold::testing

// Uploads two arrays, averages them on the server, and downloads the result.
// Usage: average [ADDRESS]
#include <tensorhold/client.h>

#include <algorithm>
#include <exception>
#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
  constexpr std::size_t kCount = 3'000'000;
  const tensorhold::Client hold(argc > 1 ? argv[1] : tensorhold::kDefaultAddress);
  hold.put("cpp/a", tensorhold::Array::of(std::vector<float>(kCount, 1)));
  hold.put("cpp/b", tensorhold::Array::of(std::vector<float>(kCount, 5)));
  hold.run("average", {"cpp/a", "cpp/b"}, {"cpp/mean"}, {{"weights", tensorhold::Reals{3, 1}}});
  const std::vector<float> mean = hold.get("cpp/mean").values<float>();
  const auto [least, most] = std::ranges::minmax(mean);
  std::cout << mean.size() << " values, from " << least << " to " << most << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

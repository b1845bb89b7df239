#pragma once

#include <string>
#include <vector>

namespace tensorhold::cli {

using Row = std::vector<std::string>;

/// Lines up the cells of rows that are no longer than the first.
std::string format_table(const std::vector<Row>& rows);

}  // namespace tensorhold::cli

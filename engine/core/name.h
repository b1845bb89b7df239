// The rules for the names of arrays and groups.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tensorhold {

inline constexpr std::size_t kMaxNameBytes = 1024;

/// A group stands for every array whose name starts with the group's.
inline bool is_group(std::string_view name) { return name.ends_with('/'); }

/// Whether `name` is `scope` itself, or lies in the group `scope`.
inline bool covers(std::string_view scope, std::string_view name) {
  return is_group(scope) ? name.starts_with(scope) : name == scope;
}

/// Whether `holds` is true of any scope that covers `name`: a group around it, or itself.
template <class Predicate>
bool any_scope_of(std::string_view name, const Predicate& holds) {
  for (std::size_t size = 1; size <= name.size(); ++size) {
    const std::string_view scope = name.substr(0, size);
    if ((size == name.size() || is_group(scope)) && holds(scope)) return true;
  }
  return false;
}

/// Refuses what can name neither an array nor a group.
void check_name(std::string_view name);

/// Refuses what cannot name an array.
void check_array_name(std::string_view name);

/// Refuses what cannot name a group.
void check_group_name(std::string_view name);

/// Refuses operands of one op of which the second lies inside the first.
void check_not_inside(std::string_view outer, std::string_view inner);

/// Untrusted text, made fit for a terminal or a log. Every byte is escaped that is not part of a
/// printable character, as is any character that breaks or reorders a line.
std::string plain_text(std::string_view text);

/// The same, in quotes and shortened, for a message.
std::string quote(std::string_view text);

}  // namespace tensorhold

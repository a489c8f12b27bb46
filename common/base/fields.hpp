#pragma once

/// Lists the members that are stored or sent. Their names are the keys on the wire and in journals, so
/// renaming one is a change of format. Adding one is not: readers keep the default for a missing key.
#define COORD_FIELDS(...)             \
  template <class Visitor>            \
  void fields(Visitor& visit) {       \
    visit(#__VA_ARGS__, __VA_ARGS__); \
  }                                   \
  template <class Visitor>            \
  void fields(Visitor& visit) const { \
    visit(#__VA_ARGS__, __VA_ARGS__); \
  }

/// The same for a type without members.
#define COORD_NO_FIELDS               \
  template <class Visitor>            \
  void fields(Visitor& visit) const { \
    visit("");                        \
  }

namespace coord {

/// Joins lambdas into one visitor for `std::visit`.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace coord

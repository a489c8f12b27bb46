#pragma once

#include <algorithm>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"

namespace coord {

/// What Python jobs have shown about modules. A warm server shares the slow ones among later jobs.
struct ImportFacts {
  Strings slow;
  Strings own;  ///< Each job has to import these itself.
  COORD_FIELDS(slow, own)

  void add(const ImportFacts& more) {
    for (const auto list : {&ImportFacts::slow, &ImportFacts::own}) {
      Strings& names = this->*list;
      names.insert(names.end(), (more.*list).begin(), (more.*list).end());
      std::ranges::sort(names);
      names.erase(std::unique(names.begin(), names.end()), names.end());
    }
  }
};

}  // namespace coord

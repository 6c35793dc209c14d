// How often a writer may sync its log for notes that it could also make coarser: a few times in a row, and in the long
// run a few times a second, or for a hundredth of its time if that is less.
#pragma once

#include <algorithm>

#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {

class SyncBudget {
 public:
  void on_sync(Time duration) { price_ = std::max(kLeastPrice, duration * kShareOfTime); }

  // Pays for one sync, if it can.
  bool spend(Time now) {
    if (paid_until_ > now + kInARow * price_) return false;
    paid_until_ = std::max(paid_until_, now) + price_;
    return true;
  }

 private:
  static constexpr Time kLeastPrice = kSecond / 4;
  static constexpr int kShareOfTime = 100;
  static constexpr int kInARow = 8;

  Time price_ = kLeastPrice;
  Time paid_until_ = 0;
};

}  // namespace belay::snapshot::rollback

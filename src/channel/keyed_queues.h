// Many first-in first-out queues, found by key in constant time. Items of one key share a bucket and keep their order.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "base/list.h"
#include "channel/operation.h"

namespace belay::channel {

// T derives from Link. KeyOf gives an item's key, which does not change while the item is queued.
template <class T, class KeyOf>
class KeyedQueues {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }

  void push(T& item) {
    if (++size_ > bucket_count()) [[unlikely]]
      grow();
    bucket(KeyOf{}(item)).push_back(item);
  }
  void remove(T& item) {
    static_cast<Link&>(item).unlink();
    --size_;
  }

  template <class Predicate>
  T* find(const Envelope& key, Predicate&& fits) const {
    for (T& item : bucket(key)) {
      if (KeyOf{}(item) == key && fits(item)) return &item;
    }
    return nullptr;
  }
  T* front(const Envelope& key) const {
    return find(key, [](const T&) { return true; });
  }

  std::vector<T*> items() const {
    std::vector<T*> all;
    for (std::size_t at = 0; at < bucket_count(); ++at) {
      for (T& item : buckets_[at]) all.push_back(&item);
    }
    return all;
  }

 private:
  std::size_t bucket_count() const { return mask_ + 1; }

  // Neighbouring tags get neighbouring buckets, which keeps a long run of them in the cache.
  List<T>& bucket(const Envelope& key) const {
    const std::uint64_t stream = (key.context + static_cast<std::uint32_t>(key.source)) * 0x9e3779b97f4a7c15;
    const auto tag = static_cast<std::uint32_t>(key.tag);
    return buckets_[((stream >> 32) + tag + (tag >> 7) * 37 + (tag >> 15) * 1021) & mask_];
  }

  [[gnu::noinline]] void grow() {
    const std::size_t old_count = bucket_count();
    const auto old = std::exchange(buckets_, std::make_unique<List<T>[]>(4 * old_count));
    mask_ = 4 * old_count - 1;
    for (std::size_t at = 0; at < old_count; ++at) {
      while (!old[at].empty()) {
        T& item = old[at].pop_front();
        bucket(KeyOf{}(item)).push_back(item);
      }
    }
  }

  std::size_t mask_ = 63;
  std::size_t size_ = 0;
  std::unique_ptr<List<T>[]> buckets_ = std::make_unique<List<T>[]>(mask_ + 1);
};

}  // namespace belay::channel

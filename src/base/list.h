// An intrusive, circular, doubly linked list: joining and leaving never allocate.
#pragma once

#include <cstddef>

namespace belay {

// Both a member of a list and, as a List, its head.
struct Link {
  Link* next = nullptr;
  Link* previous = nullptr;

  bool linked() const { return next != nullptr; }
  void insert_before(Link& place) {
    next = &place;
    previous = place.previous;
    previous->next = this;
    place.previous = this;
  }
  void unlink() {
    next->previous = previous;
    previous->next = next;
    next = nullptr;
  }
};

// T derives from Link.
template <class T>
class List {
 public:
  class Iterator {
   public:
    explicit Iterator(Link* at) : at_(at) {}
    T& operator*() const { return static_cast<T&>(*at_); }
    void operator++() { at_ = at_->next; }
    bool operator==(const Iterator&) const = default;

   private:
    Link* at_;
  };

  constexpr List() : head_{&head_, &head_} {}
  List(const List&) = delete;
  List& operator=(const List&) = delete;

  bool empty() const { return head_.next == &head_; }
  T& front() const { return static_cast<T&>(*head_.next); }
  void push_back(T& item) { static_cast<Link&>(item).insert_before(head_); }
  void push_front(T& item) { static_cast<Link&>(item).insert_before(*head_.next); }
  T& pop_front() {
    T& item = front();
    static_cast<Link&>(item).unlink();
    return item;
  }
  Iterator begin() const { return Iterator(head_.next); }
  Iterator end() const { return Iterator(const_cast<Link*>(&head_)); }

 private:
  Link head_;
};

}  // namespace belay

// Which of the process's descriptors are the guest's. They get high numbers, so that the application finds the low ones
// as it would without a guest, and they are closed on exec. Each is recorded with the identity of its file, so that a
// close which went unseen never costs the application a descriptor of its own.
//
// All of this needs records_lock. adopt(), owns() and disown() may run in the guest.
#pragma once

#include <vector>

namespace belay::guest::descriptors {

// Makes the table, in the arena. False if memory has run out.
bool open();
void close_all();
void forget();

// Takes the result of a system call that makes a descriptor, and returns what the guest is to see instead.
long adopt(long fd);
// For a descriptor whose number was chosen.
void adopt_in_place(int fd);
bool owns(int fd);
void disown(int fd);

std::vector<int> list();

}  // namespace belay::guest::descriptors

// Prints the seconds until the allocation's time limit, or -1.
#include <cstdio>

#include "runtime/launch/hosts/slurm.h"

int main() { std::printf("%ld\n", belay::launch::slurm_time_left().value_or(std::chrono::seconds(-1)).count()); }

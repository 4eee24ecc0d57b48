// How the virtual card stops. A real card would often carry on, with wrong numbers.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <sstream>

template <class... Parts>
[[noreturn]] void fault(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  std::fprintf(stderr, "virtual card: %s\n", message.str().c_str());
  std::abort();
}

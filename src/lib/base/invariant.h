#pragma once

#include <cstdio>
#include <cstdlib>

// Checks a rule of the program itself, in builds with a sanitizer. Never use it on input.
#ifdef WARMROUTE_SANITIZED
#define INVARIANT(condition)                                                                     \
  ((condition)                                                                                   \
       ? void()                                                                                  \
       : (std::fprintf(stderr, "%s:%d: broken invariant: %s\n", __FILE__, __LINE__, #condition), \
          std::abort()))
#else
#define INVARIANT(condition) static_cast<void>(false && (condition))
#endif

/* What the libraries of the bridge share. Each has the name of a library of CUDA 11, and depends on
 * its counterpart in CUDA 10.2, which the macro BELOW names.
 *
 * TensorFlow asks such a library for each function by name. A function that is the same in both
 * releases is not defined here, so the search goes on to 10.2's. Every other one is translated or
 * refused. No header is included, so the result depends on nothing but this source. */

typedef __SIZE_TYPE__ size_t;

void *dlopen(const char *name, int flags);
void *dlsym(void *library, const char *name);
int dprintf(int file, const char *format, ...);

enum { RTLD_LAZY = 1, RTLD_NOLOAD = 4, STANDARD_ERROR = 2 };

/* 10.2's function of the same name. Its arguments must take the same room as ours. */
#define ORIGINAL(name)                                                  \
  ({                                                                    \
    static void *found;                                                 \
    if (!found) found = dlsym(dlopen(BELOW, RTLD_LAZY | RTLD_NOLOAD), #name); \
    (__typeof__(&name))found;                                           \
  })

/* NOT_SUPPORTED is the status by which this library says so. */
static inline int refuse(const char *what) {
  dprintf(STANDARD_ERROR, "tf-revive: %s is not supported on a 3.0 card.\n", what);
  return NOT_SUPPORTED;
}

#define REFUSE(name) \
  int name(void) { return refuse(#name); }

/* Loads a library for itself alone, as Python does, and calls its `run`. */
#include "check.h"

int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(count == 2 && library && is_on_keel());
    return ((int (*)(void))dlsym(library, "run"))();
}

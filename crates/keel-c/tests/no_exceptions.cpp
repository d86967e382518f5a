// Built with no exceptions and no RTTI, as many engines are. It must stop at the last line.

#include <keel.hpp>

int main() {
    keel::stack stack("small", 64);
    keel::pool<int> pool;
    if (stack.try_allocate(65) != nullptr || *pool.get(pool.make(7)) != 7) return 0;
    static_cast<void>(stack.allocate(65));
}

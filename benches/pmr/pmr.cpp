// Keel's memory resources beside the standard library's.
//
// In each row, every resource does the same work through a `memory_resource *` whose type the compiler
// cannot see, as a container does. They take turns for several rounds after one to warm up. A figure is
// the median round's, and the ratio is the median over the rounds of the best peer's time to Keel's.

#include <keel.hpp>

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace {

using std::size_t;
using resource = std::pmr::memory_resource;

constexpr int ROUNDS = 15;
constexpr int FRAMES_PER_ROUND = 20;

struct contender {
    const char *name;
    // Does one frame's work, and gives a checksum that must be the same for every contender.
    std::function<size_t()> frame;
};

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// The first contender is Keel's.
void row(const char *title, size_t operations, const std::vector<contender> &contenders) {
    std::vector<std::vector<double>> times(contenders.size());
    std::vector<double> ratios;
    for (int round = -1; round < ROUNDS; round++) {
        std::vector<double> took;
        std::vector<size_t> sums;
        for (const contender &each : contenders) {
            size_t sum = 0;
            const auto start = std::chrono::steady_clock::now();
            for (int frame = 0; frame < FRAMES_PER_ROUND; frame++) sum += each.frame();
            const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
            took.push_back(time.count() / FRAMES_PER_ROUND / static_cast<double>(operations));
            sums.push_back(sum);
            if (sum != sums[0]) {
                std::fprintf(stderr, "error: %s did other work in \"%s\"\n", each.name, title);
                std::exit(1);
            }
        }
        if (round < 0) continue;
        for (size_t i = 0; i < took.size(); i++) times[i].push_back(took[i]);
        ratios.push_back(*std::min_element(took.begin() + 1, took.end()) / took[0]);
    }
    std::printf("\n%s: %.2f\n", title, median(ratios));
    for (size_t i = 0; i < contenders.size(); i++) {
        std::printf("  %-44s %6.1f ns\n", contenders[i].name, median(times[i]));
    }
}

resource *opaque(resource *known) {
    resource *volatile hidden = known;
    return hidden;
}

std::vector<size_t> draw(size_t count, size_t least, size_t most) {
    std::mt19937 random(static_cast<unsigned>(most));
    std::vector<size_t> numbers(count);
    for (size_t &number : numbers) number = least + random() % (most - least + 1);
    return numbers;
}

// The standard arena is at its best: on a buffer that holds the whole frame, so it never goes upstream.
struct standard_arena {
    std::vector<char> buffer = std::vector<char>(16 << 20);
    std::pmr::monotonic_buffer_resource arena{buffer.data(), buffer.size()};
};

// Work whose blocks all die with the frame.
template <class Work> void frame_row(const char *title, size_t operations, Work work) {
    keel::stack stack;
    standard_arena standard;
    std::pmr::monotonic_buffer_resource growing;
    auto on = [&](auto &arena, auto clear) {
        return [&arena, clear, work] {
            const size_t sum = work(arena);
            std::invoke(clear, arena);
            return sum;
        };
    };
    const auto release = &std::pmr::monotonic_buffer_resource::release;
    row(title, operations,
        {{"keel::stack", on(stack, &keel::stack::reset)},
         {"monotonic_buffer_resource, on a buffer", on(standard.arena, release)},
         {"monotonic_buffer_resource, growing", on(growing, release)}});
}

void frame_rows() {
    const auto sizes = draw(10000, 8, 128);
    auto blocks = [&](auto &arena) {
        for (size_t size : sizes) *static_cast<volatile char *>(arena.allocate(size, 8)) = 1;
        return sizes.size();
    };
    frame_row("Blocks of 8 to 128 bytes for a frame, by the resource's own type", sizes.size(), blocks);
    frame_row("The same through a memory_resource", sizes.size(),
              [&](resource &arena) { return blocks(*opaque(&arena)); });

    const auto lengths = draw(1000, 1, 64);
    frame_row("A vector and a string grown for a frame", lengths.size(), [&](resource &arena) {
        size_t sum = 0;
        for (size_t length : lengths) {
            std::pmr::vector<size_t> numbers(opaque(&arena));
            std::pmr::string text(opaque(&arena));
            for (size_t i = 0; i < length; i++) numbers.push_back(i), text += 'k';
            sum += numbers.back() + text.size();
        }
        return sum;
    });
}

// Work whose blocks outlive frames. `State` holds them, and is made on each resource.
template <class State> void lasting_row(const char *title, const char *name, resource &keel) {
    std::pmr::unsynchronized_pool_resource pools;
    State states[] = {State(opaque(&keel)), State(opaque(&pools)),
                      State(opaque(std::pmr::new_delete_resource()))};
    row(title, State::CHANGES,
        {{name, [&] { return states[0].frame(); }},
         {"unsynchronized_pool_resource", [&] { return states[1].frame(); }},
         {"new_delete_resource", [&] { return states[2].frame(); }}});
}

// Frees one of the live blocks at random, and allocates another in its place.
template <size_t LEAST, size_t MOST> class churn {
public:
    static constexpr size_t LIVE = 10000, CHANGES = 10000, DRAWS = 1 << 16;

    explicit churn(resource *on) : on_(on) {
        for (size_t size : draw(LIVE, LEAST, MOST)) blocks_.emplace_back(on_->allocate(size, 8), size);
    }
    churn(const churn &) = delete;
    ~churn() {
        for (auto [block, size] : blocks_) on_->deallocate(block, size, 8);
    }

    size_t frame() {
        size_t sum = 0;
        for (size_t change = 0; change < CHANGES; change++) {
            next_ = (next_ + 1) % DRAWS;
            auto &[block, size] = blocks_[places_[next_]];
            on_->deallocate(block, size, 8);
            size = sizes_[next_];
            block = on_->allocate(size, 8);
            *static_cast<volatile char *>(block) = 1;
            sum += size;
        }
        return sum;
    }

private:
    resource *on_;
    // Drawn beforehand, since drawing takes about as long as an allocation.
    std::vector<size_t> places_ = draw(DRAWS, 0, LIVE - 1), sizes_ = draw(DRAWS, LEAST, MOST);
    size_t next_ = 0;
    std::vector<std::pair<void *, size_t>> blocks_;
};

// Erases a key at random if it is there, and otherwise inserts it.
struct map_churn {
    static constexpr size_t CHANGES = 2000;
    std::pmr::map<size_t, size_t> map;
    std::minstd_rand random;

    explicit map_churn(resource *on) : map(on) {}

    size_t frame() {
        for (size_t change = 0; change < CHANGES; change++) {
            const auto [place, is_new] = map.try_emplace(random() % 4096, change);
            if (!is_new) map.erase(place);
        }
        return map.size();
    }
};

} // namespace

int main() {
    std::puts("Each row's ratio is the best standard resource's time to Keel's: above 1, Keel is faster.");
    frame_rows();
    keel::block_pool blocks("blocks", 48), nodes("nodes", 48);
    lasting_row<churn<48, 48>>("A free and an allocation of 48 bytes", "keel::block_pool", blocks);
    lasting_row<map_churn>("An insertion or an erasure in a map", "keel::block_pool", nodes);
    keel::heap heap;
    lasting_row<churn<16, 1024>>("A free and an allocation of 16 to 1,024 bytes", "keel::heap", heap);
}

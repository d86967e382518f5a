// What the compiler of `malloc-programs` compiles.
#include <map>
#include <string>
#include <vector>

struct Node {
    std::string name;
    std::vector<Node> children;
};

void index(const Node &node, std::map<std::string, std::vector<const Node *>> &by_name) {
    by_name[node.name].push_back(&node);
    for (const Node &child : node.children) index(child, by_name);
}

use mem_defrag::Handle;

fn shorten<'a>(handle: Handle<&'static str>) -> Handle<&'a str> {
    handle //~ error lifetime
}

fn lengthen<'a>(handle: Handle<&'a str>) -> Handle<&'static str> {
    handle //~ error lifetime
}

fn main() {}

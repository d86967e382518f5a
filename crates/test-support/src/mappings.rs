//! What Linux says about this process's mappings.

/// Whether the mapping that holds `address` was advised to have huge runs, or not to.
#[must_use]
pub fn huge_page_advice(address: usize) -> Option<bool> {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let holds = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
        (start?..end?).contains(&address).then_some(())
    };
    let mut lines = maps.lines().skip_while(|line| holds(line).is_none());
    let mut flags = lines.find_map(|line| line.strip_prefix("VmFlags:"))?.split(' ');
    flags.find(|flag| ["hg", "nh"].contains(flag)).map(|flag| flag == "hg")
}

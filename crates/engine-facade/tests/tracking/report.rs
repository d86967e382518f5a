//! The report of a running program.

use engine_facade::{Limit, NoAlloc, Report, Tag, end_frame};

use crate::{block, own_the_frames};

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_report_has_each_frames_bytes_broken_budgets_and_lifetimes() {
    let _frames = own_the_frames();
    let (mut report, tag) = (Report::begin("no engine"), Tag::new("reported"));
    // No other test has a block of this size class.
    const LARGE: usize = 100 << 20;
    tag.set_budget(Some(Limit::Fail(LARGE)));
    let mut end = || {
        end_frame(|_| ());
        let guard = NoAlloc::begin();
        report.add_frame(None);
        guard.assert_no_calls();
    };
    drop(tag.scope(|| block(10)));
    end();
    let kept = tag.scope(|| block(LARGE));
    end();
    assert!(tag.scope(|| std::hint::black_box(&mut Vec::<u8>::new()).try_reserve(1)).is_err());
    drop(kept);
    end();
    tag.set_budget(None);

    let mut html = Vec::new();
    report.write_html(&mut html).unwrap();
    let html = String::from_utf8(html).unwrap();
    for expected in [
        &format!(r#""name":"reported","peak":{LARGE},"live":0,"calls":2,"budget":{LARGE},"#),
        &format!(r#""brokenFrames":1,"firstBroken":3,"peaks":[10,{LARGE},{LARGE}],"#),
        "[0,1,0,0,0,0,0,0],[0,0,0,0,0,0,0,0],[0,0,0,0,0,0,0,0],[0,0,0,0,0,0,0,0],[0,0,0,0,0,0,0,0]]",
    ] {
        assert!(html.contains(expected), "no {expected}");
    }
    let error = report.write_html(&mut [0; 100][..]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::WriteZero);
}

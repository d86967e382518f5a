//! The recorder, where no trace has to be read.

use std::io::{self, Write};

use engine_facade::{RecordError, Recorder};

use crate::own_the_frames;

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn a_writer_that_panics_again_in_its_drop_is_reported_through_the_contended_mutex() {
    /// As an encoder does, it writes its last bytes when it is dropped.
    struct Encoder;

    impl Write for Encoder {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            // Not `panic!`, whose backtrace is slow.
            std::panic::resume_unwind(Box::new(()))
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Drop for Encoder {
        fn drop(&mut self) {
            let _ = self.write(b"end");
        }
    }

    let _frames = own_the_frames();
    let recording = Recorder::with_buffer(1 << 16, Encoder).unwrap().finish();
    assert!(matches!(recording.result, Err(RecordError::WriterPanicked)));
}

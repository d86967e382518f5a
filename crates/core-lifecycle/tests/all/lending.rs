//! Each form of need reaches the right subsystem, at each stage.

use core_lifecycle::{BoxedError, Builder, Subsystem};

struct Cell<const N: u32>(u32);
impl<const N: u32> Subsystem<u32> for Cell<N> {
    type Needs<'a> = ();
}

fn cell<const N: u32>((): ()) -> Result<Cell<N>, BoxedError> {
    Ok(Cell(N))
}

/// Has the most needs allowed, out of start order, some repeated and some absent.
struct Wide;

impl Wide {
    fn touch(needs: <Self as Subsystem<u32>>::Needs<'_>, amount: u32) -> u32 {
        let (a, b, c, d, e, f, g, h, i, j, k, l) = needs;
        assert_eq!([a.0, c.0, e.unwrap().0, h.0, i.0, j.0, k.0, l.0], [5, 1, 5, 1, 6, 5, 3, 6]);
        assert!(d.is_none() && g.is_none());
        b.0 += amount;
        f.unwrap().0 += amount;
        b.0
    }
}

impl Subsystem<u32> for Wide {
    type Needs<'a> = (
        &'a Cell<5>,
        &'a mut Cell<0>,
        &'a Cell<1>,
        Option<&'a Cell<8>>,
        Option<&'a Cell<5>>,
        Option<&'a mut Cell<4>>,
        Option<&'a mut Cell<9>>,
        &'a Cell<1>,
        &'a Cell<6>,
        &'a Cell<5>,
        &'a mut Cell<3>,
        &'a Cell<6>,
    );

    fn update(&mut self, needs: Self::Needs<'_>, amount: &u32) {
        Self::touch(needs, *amount);
    }

    fn stop(self, needs: Self::Needs<'_>) -> Result<(), BoxedError> {
        Err(format!("saw {}", Self::touch(needs, 0)).into())
    }
}

fn wide() -> Builder<u32> {
    let builder = Builder::new().add::<Wide>(|needs| {
        Wide::touch(needs, 100);
        Ok(Wide)
    });
    let builder = builder.add(cell::<0>).add(cell::<1>).add(cell::<2>).add(cell::<3>);
    builder.add(cell::<4>).add(cell::<5>).add(cell::<6>).on_stop_error(drop)
}

#[test]
fn writes_through_needs_are_kept() {
    let mut running = wide().start().unwrap();
    running.update(&20);
    assert_eq!(running.get::<Cell<0>>().unwrap().0, 120);
    assert_eq!(running.get::<Cell<4>>().unwrap().0, 124);
    assert_eq!(running.get::<Cell<2>>().unwrap().0, 2);
}

#[test]
fn needs_are_still_running_during_stop() {
    let mut running = wide().start().unwrap();
    running.get_mut::<Cell<0>>().unwrap().0 = 7;
    let error = running.stop().unwrap_err();
    assert_eq!(error.failures()[0].subsystem, "Wide");
    assert_eq!(error.failures()[0].error.to_string(), "saw 7");
}

#[test]
fn unregistered_subsystem_is_none() {
    let mut running = wide().start().unwrap();
    assert!(running.get::<Cell<8>>().is_none());
    assert!(running.get_mut::<Cell<8>>().is_none());
}

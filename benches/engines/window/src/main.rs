//! An engine inside winit's event loop, which it does not own. `docs/engines.md` quotes it.
//!
//! A ball bounces between the window's edges, and the title shows where it is. Space pauses. With
//! `--check`, the program resizes its own window, and fails unless the game hears of each size once.

mod check;
mod game;

use std::time::Instant;

use engine_facade::{BoxedError, Engine};
use game::{Ball, Input};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

struct App {
    engine: Engine,
    window: Option<Result<Window, winit::error::OsError>>,
    check: Option<check::Check>,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let attributes = Window::default_attributes().with_inner_size(PhysicalSize::new(400, 100));
        if self.window.get_or_insert_with(|| event_loop.create_window(attributes)).is_err() {
            event_loop.exit();
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        if let Some(check) = &mut self.check {
            check.note(&event);
        }
        match event {
            WindowEvent::Resized(size) => self.engine.send(Input::Width(size.width)),
            WindowEvent::KeyboardInput { event, .. } if is_space(&event) => {
                self.engine.frame().set_paused(!self.engine.frame().is_paused());
            }
            WindowEvent::CloseRequested => self.engine.frame().quit(),
            _ => {}
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if self.engine.time_to_next_frame().is_none_or(|time| time.is_zero()) {
            self.engine.run_frame();
            self.draw();
            self.engine.idle(self.engine.time_to_next_frame().unwrap_or_default());
        }
        let wait = self.engine.time_to_next_frame().unwrap_or_default();
        event_loop.set_control_flow(ControlFlow::WaitUntil(Instant::now() + wait));
        if self.engine.quit_requested() {
            event_loop.exit();
        }
    }
}

impl App {
    fn draw(&mut self) {
        let (Some(Ok(window)), Some(ball)) = (&self.window, self.engine.get::<Ball>()) else {
            return;
        };
        let (frame, x) = (self.engine.frame(), ball.drawn_at(self.engine.frame()));
        window.set_title(frame.alloc_fmt(format_args!("The ball is at {x:.0}")));
        if let Some(check) = &mut self.check {
            check.after_frame(window, ball, frame);
        }
    }
}

fn is_space(key: &KeyEvent) -> bool {
    key.logical_key == Key::Named(NamedKey::Space) && key.state.is_pressed() && !key.repeat
}

fn main() -> Result<(), BoxedError> {
    let game = Engine::builder().frame_rate(120.0).tick_rate(50.0).add_events::<Input>();
    let engine = game.add::<Ball>(|inputs, _| Ok(Ball::new(inputs.reader()))).start()?;
    let check = std::env::args().any(|arg| arg == "--check").then(check::Check::new);
    let mut app = App { engine, window: None, check };
    let ended = EventLoop::new().and_then(|event_loop| event_loop.run_app(&mut app));
    ended.map_err(|error| format!("the event loop failed: {error}"))?;
    app.window.transpose().map_err(|error| format!("the window did not open: {error}"))?;
    if let Some(check) = app.check {
        check.judge(&app.engine)?;
    }
    Ok(app.engine.stop()?)
}

use runbell_engine::Moment;

/// The only place that reads the wall clock.
pub fn now() -> Moment {
    jiff::Timestamp::now().into()
}

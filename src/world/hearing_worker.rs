//! Owns a `Hearing`, and optionally moves it to a worker thread between updates.

use crossbeam::channel::{Receiver, Sender, bounded};
use hearken_core::time::{Frame, SampleRate};
use hearken_core::types::{DryBlock, EmitterId};
use hearken_hearing::{Hearing, News};

/// The input of hearing for one update, apart from the dry blocks.
pub struct Job {
    /// The frame up to which the dry audio is complete.
    pub end_frame: Frame,
    pub rate: SampleRate,
    pub removed_emitters: Vec<EmitterId>,
}

impl Job {
    fn run(self, blocks: &[DryBlock], hearing: &mut Hearing) -> Vec<News> {
        hearing.feed(blocks, self.end_frame, self.rate);
        for emitter in self.removed_emitters {
            hearing.remove_emitter(emitter);
        }
        hearing.advance(self.rate.seconds(self.end_frame))
    }
}

/// The channels to a worker thread. At most one job is in flight, because it takes the `Hearing` with it.
struct Channels {
    jobs: Sender<(Box<Hearing>, Job, Vec<DryBlock>)>,
    results: Receiver<(Box<Hearing>, Vec<News>)>,
}

pub struct HearingWorker {
    /// `None` while the worker thread has it.
    hearing: Option<Box<Hearing>>,
    channels: Option<Channels>,
    /// The results of finished jobs that have not been returned yet.
    pending_news: Vec<News>,
}

impl HearingWorker {
    pub fn new(hearing: Hearing) -> Self {
        Self { hearing: Some(Box::new(hearing)), channels: None, pending_news: Vec::new() }
    }

    pub fn spawn_thread(&mut self) -> std::io::Result<()> {
        let (job_sender, job_receiver) = bounded::<(Box<Hearing>, Job, Vec<DryBlock>)>(1);
        let (result_sender, result_receiver) = bounded(1);
        // An earlier thread must return the hearing before its channels are replaced.
        self.get_mut();
        std::thread::Builder::new().name("hearken hearing".to_owned()).spawn(move || {
            for (mut hearing, job, blocks) in job_receiver {
                let news = job.run(&blocks, &mut hearing);
                // The send fails only if the world has been dropped.
                let _ = result_sender.send((hearing, news));
            }
        })?;
        self.channels = Some(Channels { jobs: job_sender, results: result_receiver });
        Ok(())
    }

    /// Returns the hearing, and first waits for the job in flight, if there is one.
    pub fn get_mut(&mut self) -> &mut Hearing {
        self.hearing.get_or_insert_with(|| {
            let result = self.channels.as_ref().and_then(|channels| channels.results.recv().ok());
            let (hearing, news) = result.expect("the hearing thread has panicked");
            self.pending_news.extend(news);
            hearing
        })
    }

    /// Runs `job` and returns its results. With a worker thread, starts `job` and returns the previous job's results.
    pub fn run_job(&mut self, job: Job, blocks: &[DryBlock]) -> Vec<News> {
        self.get_mut();
        if let Some(channels) = &self.channels
            && let Some(hearing) = self.hearing.take()
        {
            // The send fails only if the thread has panicked, which the next `get_mut` reports.
            let _ = channels.jobs.send((hearing, job, blocks.to_vec()));
            return std::mem::take(&mut self.pending_news);
        }
        job.run(blocks, self.get_mut())
    }
}

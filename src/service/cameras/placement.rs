//! Which replica should run which camera. Replicas that know the same come to the same answer.
//!
//! Replicas are numbered by their place in the list.

/// What decides where a camera runs.
pub struct Camera<'a> {
    /// The only host that may run it, if there is one.
    pub host: Option<&'a str>,
    /// The replica that has claimed it, if one has.
    pub holder: Option<usize>,
}

/// Where the cameras belong.
pub struct Placement {
    /// For each camera: its holder if that may run it, and else the least loaded replica that may, if any.
    pub runners: Vec<Option<usize>>,
    /// For each replica: how many cameras it must then give up for the load to be even.
    pub surplus: Vec<usize>,
}

/// Places `cameras` on the replicas that run on `hosts`.
pub fn place(hosts: &[&str], cameras: &[Camera]) -> Placement {
    let replicas = 0..hosts.len();
    let may_run = |camera: &Camera, replica: usize| camera.host.is_none_or(|host| host == hosts[replica]);
    let mut runners =
        Vec::from_iter(cameras.iter().map(|camera| camera.holder.filter(|&holder| may_run(camera, holder))));
    let mut load = vec![0; hosts.len()];
    runners.iter().flatten().for_each(|&runner| load[runner] += 1);

    // Those that are tied to a host go first, so that the others can even out the load.
    let mut free = Vec::from_iter((0..cameras.len()).filter(|&camera| runners[camera].is_none()));
    free.sort_by_key(|&camera| cameras[camera].host.is_none());
    for camera in free {
        let able = replicas.clone().filter(|&replica| may_run(&cameras[camera], replica));
        runners[camera] = able.min_by_key(|&replica| load[replica]);
        runners[camera].iter().for_each(|&runner| load[runner] += 1);
    }

    let mut movable = vec![0; hosts.len()];
    for (_, runner) in cameras.iter().zip(&runners).filter(|(camera, _)| camera.host.is_none()) {
        runner.iter().for_each(|&runner| movable[runner] += 1);
    }
    let mut surplus = vec![0; hosts.len()];
    while let Some(from) = replicas.clone().filter(|&at| surplus[at] < movable[at]).max_by_key(|&at| load[at])
        && let Some(to) = replicas.clone().min_by_key(|&at| load[at])
        && load[from] > load[to] + 1
    {
        load[from] -= 1;
        load[to] += 1;
        surplus[from] += 1;
    }
    Placement { runners, surplus }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HOSTS: [&str; 4] = ["a", "b", "b", "c"];

    #[test]
    fn a_new_replica_gets_half_of_the_cameras() {
        let cameras = [(); 8].map(|()| Camera { host: None, holder: Some(0) });
        assert_eq!(place(&HOSTS[..2], &cameras).surplus, [4, 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn giving_up_the_surplus_once_leaves_each_camera_on_its_host_and_the_load_even(
            count in 1..=HOSTS.len(),
            drawn in prop::collection::vec((0..12usize, 0..5usize), 0..30),
        ) {
            let hosts = &HOSTS[..count];
            let mut cameras = Vec::from_iter(drawn.iter().map(|&(host, holder)| Camera {
                host: HOSTS.get(host).copied(),
                holder: (holder < count).then_some(holder),
            }));
            let Placement { runners, mut surplus } = place(hosts, &cameras);
            for (camera, runner) in cameras.iter_mut().zip(runners) {
                let stays = camera.holder.filter(|&at| camera.host.is_none_or(|host| host == hosts[at]));
                prop_assert!(stays.is_none() || runner == stays);
                camera.holder = runner;
                if let Some(runner) = runner.filter(|&runner| camera.host.is_none() && surplus[runner] > 0) {
                    surplus[runner] -= 1;
                    camera.holder = None;
                }
            }

            let Placement { runners, surplus } = place(hosts, &cameras);
            let load = |replica| runners.iter().filter(|&&runner| runner == Some(replica)).count();
            let least = (0..count).map(load).min().unwrap();
            prop_assert_eq!(surplus, vec![0; count]);
            for (camera, runner) in cameras.iter().zip(&runners) {
                match camera.host {
                    Some(host) => prop_assert_eq!(runner.map(|at| hosts[at]), hosts.contains(&host).then_some(host)),
                    None => prop_assert!(load(runner.unwrap()) <= least + 1),
                }
            }
        }
    }
}

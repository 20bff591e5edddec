use tonic::Request;

use super::{Api, Reply, convert, open, reply};
use crate::gallery::Galleries;
use crate::proto::camera_service_server::CameraService;
use crate::proto::{self, CameraState as State};
use crate::service::Error;
use crate::service::cameras::{
    CameraEdit, CameraFault, CameraReport, CameraSettings, CameraState, CameraWithGallery, TestPicture,
};

#[tonic::async_trait]
impl CameraService for Api {
    async fn add_camera(&self, request: Request<proto::AddCameraRequest>) -> Reply<proto::AddCameraResponse> {
        let (caller, request) = open(request)?;
        let added = self.service.camera_admin.add(&caller, &request.id, edit(request.settings)?).await?;
        reply(proto::AddCameraResponse { camera: Some(managed(added)) })
    }

    async fn list_managed_cameras(
        &self,
        request: Request<proto::ListManagedCamerasRequest>,
    ) -> Reply<proto::ListManagedCamerasResponse> {
        let cameras = self.service.camera_admin.list(&open(request)?.0)?;
        reply(proto::ListManagedCamerasResponse { cameras: cameras.into_iter().map(managed).collect() })
    }

    async fn update_camera(
        &self,
        request: Request<proto::UpdateCameraRequest>,
    ) -> Reply<proto::UpdateCameraResponse> {
        let (caller, request) = open(request)?;
        let updated = self.service.camera_admin.update(&caller, &request.id, edit(request.settings)?).await?;
        reply(proto::UpdateCameraResponse { camera: Some(managed(updated)) })
    }

    async fn remove_camera(
        &self,
        request: Request<proto::RemoveCameraRequest>,
    ) -> Reply<proto::RemoveCameraResponse> {
        let (caller, request) = open(request)?;
        self.service.camera_admin.remove(&caller, &request.id).await?;
        reply(proto::RemoveCameraResponse {})
    }

    async fn test_camera(
        &self,
        request: Request<proto::TestCameraRequest>,
    ) -> Reply<proto::TestCameraResponse> {
        let (caller, request) = open(request)?;
        reply(match self.service.camera_admin.test(&caller, &request.id, edit(request.settings)?).await? {
            Ok(TestPicture { jpeg, size: (width, height) }) => {
                proto::TestCameraResponse { jpeg: jpeg.into(), width, height, ..Default::default() }
            }
            Err(problem) => proto::TestCameraResponse {
                fault: fault(problem.fault).into(),
                problem: problem.message,
                ..Default::default()
            },
        })
    }
}

fn edit(settings: Option<proto::CameraSettings>) -> Result<CameraEdit, Error> {
    let given = settings.unwrap_or_default();
    let zones = |zones: proto::Zones| {
        convert::zones(&zones.boxes).iter().map(|zone| [zone.x, zone.y, zone.width, zone.height]).collect()
    };
    let settings = CameraSettings {
        paused: given.paused,
        rotation: given.rotation,
        min_face: given.min_face,
        zones: given.zones.map(zones),
        ignore: given.ignore.map(zones),
        liveness: given.liveness.map(convert::liveness_rule).transpose()?,
        every_frame: given.every_frame,
        cropped: given.cropped,
        host: given.host,
        rtsp_transport: given.rtsp_transport,
        video_size: given.video_size,
        pixel_aspect: given.pixel_aspect,
        snapshot_rate: given.snapshot_rate,
        trust_certificate: given.trust_certificate,
        pin_certificate: given.pin_certificate,
    };
    let (source, user, password, gallery) = (given.source, given.user, given.password, given.gallery);
    Ok(CameraEdit { source, user, password, gallery, settings })
}

/// Every setting is present, but for the three that are never returned.
fn managed((camera, gallery): CameraWithGallery) -> proto::ManagedCamera {
    fn present<T: Default>(setting: Option<T>) -> Option<T> {
        Some(setting.unwrap_or_default())
    }
    let zones = |zones: Option<Vec<[f32; 4]>>| {
        let boxes =
            zones.into_iter().flatten().map(|[x, y, width, height]| proto::Box { x, y, width, height });
        Some(proto::Zones { boxes: boxes.collect() })
    };
    let stored = camera.settings.clone();
    let settings = proto::CameraSettings {
        source: None,
        user: None,
        password: None,
        gallery: Some(gallery.to_string()),
        paused: present(stored.paused),
        rotation: present(stored.rotation),
        min_face: present(stored.min_face),
        zones: zones(stored.zones),
        ignore: zones(stored.ignore),
        liveness: Some(convert::rule_field(stored.liveness.flatten())),
        every_frame: present(stored.every_frame),
        cropped: present(stored.cropped),
        host: present(stored.host),
        rtsp_transport: present(stored.rtsp_transport),
        video_size: present(stored.video_size),
        pixel_aspect: present(stored.pixel_aspect),
        snapshot_rate: present(stored.snapshot_rate),
        trust_certificate: present(stored.trust_certificate),
        pin_certificate: present(stored.pin_certificate),
    };
    proto::ManagedCamera { id: camera.id.to_string(), address: camera.address(), settings: Some(settings) }
}

/// A camera as `ListCameras` gives it.
pub fn camera(report: &CameraReport, galleries: &Galleries) -> proto::Camera {
    let (gallery, status) = (galleries.get(report.gallery_id).map(|gallery| &**gallery), &report.status);
    let (state, problem) = match &status.state {
        CameraState::Connecting => (State::Connecting, None),
        CameraState::Running => (State::Running, None),
        CameraState::Failing(problem) => (State::Failing, Some(problem)),
        CameraState::Paused => (State::Paused, None),
        CameraState::Disconnected => (State::Disconnected, None),
    };
    proto::Camera {
        id: report.id.to_string(),
        gallery: report.gallery.to_string(),
        connected: status.connected,
        state: state.into(),
        fault: problem.map(|problem| fault(problem.fault)).unwrap_or_default().into(),
        problem: problem.map(|problem| problem.message.clone()).unwrap_or_default(),
        managed: report.managed,
        replica: report.replica.clone(),
        liveness: convert::rule_field(Some(status.liveness)),
        frame_rate: status.frame_rate,
        latency_seconds: status.latency,
        frames_processed: status.processed,
        frames_dropped: status.dropped,
        last_frame_age_seconds: status.last_frame_age.as_secs_f32(),
        preview: report.preview.as_ref().map(|preview| proto::Preview {
            jpeg: preview.jpeg.clone(),
            width: preview.faces.size.0,
            height: preview.faces.size.1,
            faces: preview.faces.faces.iter().map(|face| convert::face(face, gallery)).collect(),
        }),
    }
}

fn fault(fault: CameraFault) -> proto::CameraFault {
    match fault {
        CameraFault::Unreachable => proto::CameraFault::Unreachable,
        CameraFault::Login => proto::CameraFault::Login,
        CameraFault::Digest => proto::CameraFault::Digest,
        CameraFault::Certificate => proto::CameraFault::Certificate,
        CameraFault::NoVideo => proto::CameraFault::NoVideo,
        CameraFault::Undecodable => proto::CameraFault::Undecodable,
        CameraFault::Daemon => proto::CameraFault::Daemon,
    }
}
